// Package eventschema owns the JSON Schemas of event types: which are accepted,
// and whether an event's data meets one. Its errors are short, and safe to show.
package eventschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// base is what relative references resolve against. Nothing is ever loaded from it.
const base = "postrider:///schema.json"

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// Compile reads a schema, as draft 2020-12 unless it names another. It may refer to nothing outside itself.
func Compile(schema []byte) (*Schema, error) {
	document, err := decode(schema)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	// The default loader reads files. This one knows no scheme.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(base, document); err != nil {
		return nil, fmt.Errorf("add the schema: %w", err)
	}
	compiled, err := compiler.Compile(base)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("refers to %.200q, which is outside it; put that schema under $defs", outside.URL)
	} else if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err)
	} else if err != nil {
		return nil, explain(err)
	}
	return &Schema{compiled: compiled}, nil
}

// Check returns nil if data meets the schema, and otherwise an error such as
// "at /items/0/price: got string, want number". Of a repeated key, the last value counts.
func (s *Schema) Check(data []byte) error {
	document, err := decode(data)
	if err != nil {
		return err
	}
	if err := s.compiled.Validate(document); err != nil {
		return explain(err)
	}
	return nil
}

const (
	// The validator expands each number to an exact fraction, at a cost that grows with both of these.
	maxNumberLength = 1000
	maxExponent     = 1000
	// maxDepth leaves room to describe data that is 100 levels deep.
	maxDepth = 256
)

// decode reads one JSON value, with its numbers exact, and refuses what would be slow to validate.
func decode(text []byte) (any, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("is not valid JSON: %w", err)
	}
	return document, checkBounds(document, make([]string, 0, 16))
}

func checkBounds(value any, path []string) error {
	if len(path) > maxDepth {
		return fmt.Errorf("is more than %d levels deep; flatten it", maxDepth)
	}
	switch value := value.(type) {
	case json.Number:
		if !bounded(string(value)) {
			return problem{path, fmt.Sprintf("a number may have %d characters and an exponent within ±%d; write this one as a string", maxNumberLength, maxExponent)}
		}
	case []any:
		for i, item := range value {
			if err := checkBounds(item, append(path, strconv.Itoa(i))); err != nil {
				return err
			}
		}
	case map[string]any:
		for name, member := range value {
			if err := checkBounds(member, append(path, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func bounded(number string) bool {
	if len(number) > maxNumberLength {
		return false
	}
	mark := strings.IndexAny(number, "eE")
	if mark < 0 {
		return true
	}
	exponent, err := strconv.Atoi(number[mark+1:])
	return err == nil && -maxExponent <= exponent && exponent <= maxExponent
}

// problem is what is wrong at one place in a document.
type problem struct {
	path   []string
	reason string
}

// Error names the place as a JSON Pointer.
func (p problem) Error() string {
	if len(p.path) == 0 {
		return shorten(p.reason)
	}
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var pointer strings.Builder
	for _, step := range p.path {
		pointer.WriteString("/" + escape.Replace(step))
	}
	return "at " + shorten(pointer.String()) + ": " + shorten(p.reason)
}

// explain picks one cause from the validator's tree of them: the same one each time.
func explain(err error) error {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return problem{reason: strings.ReplaceAll(err.Error(), base, "")}
	}
	for len(failure.Causes) > 0 && !hasMisleadingCauses(failure.ErrorKind) {
		failure = slices.MinFunc(failure.Causes, func(a, b *jsonschema.ValidationError) int {
			return slices.Compare(a.InstanceLocation, b.InstanceLocation)
		})
	}
	reason := failure.ErrorKind.LocalizedString(message.NewPrinter(language.English))
	return problem{failure.InstanceLocation, strings.ReplaceAll(reason, base, "")}
}

// hasMisleadingCauses is true where one cause would mislead, since it need not be the one to fix.
func hasMisleadingCauses(failure jsonschema.ErrorKind) bool {
	switch failure.(type) {
	case *kind.Contains, *kind.MinContains, *kind.PropertyNames:
		return true
	}
	return false
}

// shorten cuts the middle out of a long text. A reason quotes the value first, and ends with the rule.
func shorten(text string) string {
	const half = 100
	if len(text) <= 2*half {
		return text
	}
	return strings.ToValidUTF8(text[:half]+"…"+text[len(text)-half:], "")
}
