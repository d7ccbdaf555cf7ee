package eventschema

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	maxSchemaBytes  = 256 << 10
	maxExampleBytes = 64 << 10
)

// CheckEntry refuses an entry that the catalogue cannot take. The command line checks a folder with it before it sends any.
func CheckEntry(req *postriderv1.PutEventTypeRequest) error {
	if !ident.ValidEventType(req.GetName()) {
		return fault.Invalid("name: %s", ident.EventTypeRule)
	}
	if err := checkText("schema", req.GetSchema(), maxSchemaBytes); err != nil {
		return err
	}
	example := req.GetExample()
	if err := checkText("example", example, maxExampleBytes); err != nil {
		return err
	}
	if len(example) > 0 && (!json.Valid(example) || bytes.TrimSpace(example)[0] != '{') {
		return fault.Invalid("example: must be a JSON object")
	}
	if len(req.GetSchema()) == 0 {
		return nil
	}
	schema, err := Compile(req.GetSchema())
	if err != nil {
		return fault.Invalid("schema: %v", err)
	}
	if len(example) > 0 {
		if err := schema.Check(example); err != nil {
			return fault.Invalid("example: must meet the schema: %v", err)
		}
	}
	return nil
}

func checkText(field string, text []byte, limit int) error {
	if len(text) > limit {
		return fault.New(fault.TooLarge, "%s: it has %d bytes, and the limit is %d", field, len(text), limit)
	}
	if !utf8.Valid(text) {
		return fault.Invalid("%s: must be valid UTF-8", field)
	}
	return nil
}
