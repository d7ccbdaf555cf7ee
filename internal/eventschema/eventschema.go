// Package eventschema owns the JSON Schemas of event types: which are accepted,
// and whether an event's data meets one. Its errors are short, and safe to show.
package eventschema

import (
	"errors"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"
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
