package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var goScalars = map[kind]string{
	kindString: "string", kindTime: "time.Time", kindDuration: "time.Duration", kindBool: "bool",
	kindInt32: "int", kindInt64: "int64", kindFloat: "float64", kindDecimal: "json.Number",
}

// goType returns a field's type. A request leaves out zero values, so a field is Optional where zero or null says something.
func goType(r *record, f field) string {
	name, k := goValue(f.Schema, r.Request), f.Schema.kind()
	switch {
	case k == kindJSON:
		return name
	case r.Patch, r.Request && f.Schema.nullable() && slices.Contains([]kind{kindBool, kindInt32, kindInt64, kindFloat, kindDuration}, k):
		return "Optional[" + name + "]"
	case !f.Required && (k == kindRecord || k == kindTime && !r.Request), !r.Request && f.Schema.nullable() && k != kindList && k != kindMap:
		return "*" + name
	default:
		return name
	}
}

func goValue(s *schema, request bool) string {
	switch k := s.kind(); {
	case k == kindRecord:
		return pascal(s.record())
	case k == kindList:
		return "[]" + goValue(s.element(), request)
	case k == kindMap && s.element().nullable():
		return "map[string]Optional[" + goValue(s.element(), request) + "]"
	case k == kindMap:
		return "map[string]" + goValue(s.element(), request)
	case k == kindJSON && request:
		return "any"
	case k == kindJSON:
		return "json.RawMessage"
	case k == kindDuration && !request:
		return "string"
	default:
		return goScalars[k]
	}
}

var (
	pythonScalars = map[kind]string{
		kindString: "str", kindTime: "str", kindDuration: "str", kindBool: "bool",
		kindInt32: "int", kindInt64: "int", kindFloat: "float", kindDecimal: "float | Decimal",
	}
	pythonRequestJSON = map[string]string{
		"object": "Mapping[str, Any]", "array": "list[Any]", "string": "str", "boolean": "bool", "number": "float | Decimal",
	}
)

func pythonType(r *record, f field) string {
	if !r.Request && f.Name == "data" && f.Schema.kind() == kindJSON {
		return "EventData"
	}
	return pythonValue(f.Schema, r.Request)
}

func pythonValue(s *schema, request bool) string {
	var union []string
	switch k := s.kind(); {
	case k == kindRecord:
		union = []string{s.record()}
	case k == kindList:
		union = []string{"list[" + pythonValue(s.element(), request) + "]"}
	case k == kindMap && request:
		union = []string{"Mapping[str, " + pythonValue(s.element(), request) + "]"}
	case k == kindMap:
		union = []string{"dict[str, " + pythonValue(s.element(), request) + "]"}
	case k == kindJSON && request:
		for _, name := range s.Type.withoutNull() {
			union = append(union, pythonRequestJSON[name])
		}
		union = append(union, "bytes")
	case k == kindJSON && slices.Equal(s.Type.withoutNull(), []string{"object"}):
		union = []string{"dict[str, Any]"}
	case k == kindJSON:
		return "Any"
	case k == kindTime && request:
		union = []string{"datetime", "str"}
	case k == kindDuration && request:
		union = []string{"timedelta", "str"}
	case len(s.Enum) > 0 && request: // an answer may gain values
		var values []string
		for _, value := range s.Enum {
			if value != nil {
				values = append(values, strconv.Quote(*value))
			}
		}
		union = []string{"Literal[" + strings.Join(values, ", ") + "]"}
	default:
		union = []string{pythonScalars[k]}
	}
	if s.nullable() {
		union = append(union, "None")
	}
	return strings.Join(union, " | ")
}

// pythonKeyword reports whether a field's name is one that a class cannot declare.
func pythonKeyword(r *record) bool {
	return slices.ContainsFunc([]string{"as", "async", "class", "from", "global", "import", "in", "is", "not", "with"}, r.has)
}

var (
	word = regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z]+`)
	// initialisms are the words that Go does not write with one capital.
	initialisms = map[string]string{
		"api": "API", "ca": "CA", "http": "HTTP", "http2": "HTTP2", "id": "ID", "ids": "IDs", "jwk": "JWK", "ms": "MS",
		"sasl": "SASL", "tls": "TLS", "url": "URL",
	}
)

func snake(name string) string {
	return strings.ToLower(strings.Join(word.FindAllString(name, -1), "_"))
}

// pascal returns an exported Go name.
func pascal(name string) string { return capitalise(strings.Split(snake(name), "_"), initialisms) }

// goParam returns an unexported Go name.
func goParam(name string) string {
	words := strings.Split(snake(name), "_")
	return words[0] + capitalise(words[1:], initialisms)
}

// camel returns a TypeScript name.
func camel(name string) string {
	words := strings.Split(snake(name), "_")
	return words[0] + capitalise(words[1:], nil)
}

func capitalise(words []string, exceptions map[string]string) string {
	var name strings.Builder
	for _, w := range words {
		if spelled, ok := exceptions[w]; ok {
			name.WriteString(spelled)
		} else {
			name.WriteString(strings.ToUpper(w[:1]) + w[1:])
		}
	}
	return name.String()
}

// commentEscapes keep a description from ending a docstring or a block comment.
var commentEscapes = strings.NewReplacer(`"""`, `'''`, "*/", `*\/`)

// wrap returns text as lines that each start with a line break and the prefix.
func wrap(prefix, text string) string {
	const width = 116
	var lines []string
	for _, w := range strings.Fields(commentEscapes.Replace(text)) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+w) < width {
			lines[last] += " " + w
		} else {
			lines = append(lines, "\n"+prefix+w)
		}
	}
	return strings.Join(lines, "")
}
