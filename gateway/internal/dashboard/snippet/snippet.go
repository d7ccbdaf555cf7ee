// Package snippet writes the code with which a receiver verifies a profile's signatures. It reads the
// profile's templates, so an operator's own contract gets its snippets as the built-in ones do.
package snippet

import (
	"embed"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

//go:embed *.tmpl
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).ParseFS(files, "*.tmpl"))

// Snippet defines a function verify(body, headers, secret) in one language.
type Snippet struct{ Language, Code string }

// input is a variable of the signature, and the header that carries it.
type input struct {
	Name, Header string
	// Pattern captures it, unless it is the whole header.
	Pattern string
}

type scheme struct {
	Inputs          []input
	SignatureHeader string
	Base64Key       bool
	// Several is set if the header can be split into signatures at its spaces.
	Several       bool
	Signed, Value []string
	Digest        string
	// Clock is the input that holds the time of sending, if one is signed.
	Clock     string
	PerSecond int
}

var (
	variable = regexp.MustCompile(`\{\w+\}`)
	pieces   = regexp.MustCompile(`\{\w+\}|[^{]+`)
	shapes   = map[string]string{"{seconds}": `\d+`, "{milliseconds}": `\d+`, "{attempt}": `\d+`}
)

// For returns none if something that is signed is in no header: only the operator knows where a receiver finds it.
func For(contract *postriderv1.Contract, ed25519 bool) []Snippet {
	s, complete := schemeOf(contract)
	if !complete {
		return nil
	}
	if ed25519 {
		return []Snippet{s.write("Node.js", "ed25519.js.tmpl")}
	}
	return []Snippet{s.write("Node.js", "hmac.js.tmpl"), s.write("Python", "hmac.py.tmpl")}
}

func (s scheme) write(language, file string) Snippet {
	var code strings.Builder
	if err := templates.ExecuteTemplate(&code, file, s); err != nil {
		panic(err) // the templates are ours, and read only the scheme's fields
	}
	return Snippet{language, code.String()}
}

func schemeOf(c *postriderv1.Contract) (s scheme, complete bool) {
	s = scheme{
		SignatureHeader: strings.ToLower(c.GetSignatureHeader()), Base64Key: c.GetKey() == "base64", Several: !strings.Contains(c.GetValue(), " "),
		Signed: expressions(c.GetSigned()), Value: expressions(c.GetValue()),
	}
	headers := map[string]string{c.GetSignatureHeader(): c.GetValue()}
	maps.Copy(headers, c.GetHeaders())
	for _, name := range slices.Compact(slices.Sorted(slices.Values(variable.FindAllString(c.GetSigned()+c.GetValue(), -1)))) {
		switch name {
		case "{body}":
		case "{hex}", "{base64}":
			s.Digest = strings.Trim(name, "{}")
		default:
			found, sent := locate(name, headers)
			if !sent {
				return s, false
			}
			s.Inputs = append(s.Inputs, found)
		}
	}
	if strings.Contains(c.GetSigned(), "{seconds}") {
		s.Clock, s.PerSecond = "seconds", 1
	} else if strings.Contains(c.GetSigned(), "{milliseconds}") {
		s.Clock, s.PerSecond = "milliseconds", 1000
	}
	return s, true
}

// expressions turns a template into variable names and quoted strings, which both languages write alike.
func expressions(source string) []string {
	parts := pieces.FindAllString(source, -1)
	for i, part := range parts {
		if parts[i] = strconv.Quote(part); variable.MatchString(part) {
			parts[i] = strings.Trim(part, "{}")
		}
	}
	return parts
}

func locate(name string, headers map[string]string) (found input, sent bool) {
	for _, header := range slices.Sorted(maps.Keys(headers)) {
		here := input{Name: strings.Trim(name, "{}"), Header: strings.ToLower(header)}
		if headers[header] == name {
			return here, true
		}
		if !sent && strings.Contains(headers[header], name) {
			here.Pattern = patternFor(name, headers[header])
			found, sent = here, true
		}
	}
	return found, sent
}

// patternFor matches a header from its start to the text after the variable.
func patternFor(name, source string) string {
	pattern, captured := "^", false
	for _, part := range pieces.FindAllString(source, -1) {
		shape, numeric := shapes[part]
		if !numeric {
			shape = `\S+?`
		}
		switch {
		case part == name && !captured:
			pattern, captured = pattern+"("+shape+")", true
		case variable.MatchString(part):
			pattern += shape
		default:
			if pattern += regexp.QuoteMeta(part); captured {
				return pattern
			}
		}
	}
	return pattern + "(?: |$)"
}
