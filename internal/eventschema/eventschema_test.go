package eventschema_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/eventschema"
)

const order = `{
	"type": "object", "required": ["id"],
	"properties": {
		"id": {"enum": [1, 7615917337495251231]},
		"a/b": {"pattern": "^x$"},
		"items": {"items": {"$ref": "#/$defs/item"}}
	},
	"$defs": {"item": {"properties": {"price": {"type": "number", "multipleOf": 0.01}}}}
}`

func TestDataIsValidatedExactlyAndARefusalNamesThePlaceBriefly(t *testing.T) {
	t.Parallel()
	schema, err := eventschema.Compile([]byte(order))
	require.NoError(t, err)
	for _, c := range []struct{ data, want string }{
		{`{"id": 7615917337495251231}`, ""},
		{`{"id": 1.0, "x": -1.7976931348623157e+308, "items": [{"price": 19.99}]}`, ""},
		{`{"id": 7615917337495251230}`, "at /id: value must be one of"},
		{`{}`, "missing property 'id'"},
		{`{"id": 1, "items": [{}, {"price": "1"}]}`, "at /items/1/price: got string, want number"},
		{`{"id": 1, "a/b": "` + strings.Repeat("ä", 100_000) + `"}`, "does not match pattern '^x$'"},
		{`{"id": 1, "a/b": "y"}`, "at /a~1b: "},
		{`{"id": 1, "items": [{"price": 1e999999999}]}`, "at /items/0/price: a number may have"},
		{`{"id": 1E-99999999999999999999}`, "at /id: a number may have"},
		{`{"id": ` + strings.Repeat("9", 1<<20) + `}`, "at /id: a number may have"},
		{strings.Repeat("[", 1000) + strings.Repeat("]", 1000), "levels deep"},
		{`{"id": 1} {}`, "is not valid JSON"},
	} {
		err := schema.Check([]byte(c.data))
		if c.want == "" {
			assert.NoError(t, err, c.data)
		} else if assert.ErrorContains(t, err, c.want) {
			assert.Less(t, len(err.Error()), 450)
		}
	}
}

func TestASchemaMustBeValidAndReferOnlyToItself(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "other.json")
	require.NoError(t, os.WriteFile(file, []byte(`{}`), 0o600))
	for schema, want := range map[string]string{
		fmt.Sprintf(`{"$ref": "file://%s"}`, file):    "outside it",
		fmt.Sprintf(`{"$schema": "file://%s"}`, file): "outside it",
		`{"$ref": "other.json"}`:                      "outside it",
		`{"$ref": "#/$defs/absent"}`:                  "#/$defs/absent",
		`{"type": "text"}`:                            "at /type: ",
		`{"pattern": "("}`:                            "at /pattern: ",
		`{"maximum": 1e999999999}`:                    "at /maximum: a number may have",
		`[]`:                                          "want boolean or object",
		``:                                            "is not valid JSON",
	} {
		_, err := eventschema.Compile([]byte(schema))
		assert.ErrorContains(t, err, want, schema)
	}
}

func TestASchemaMayNameAnOlderDraft(t *testing.T) {
	t.Parallel()
	schema, err := eventschema.Compile([]byte(`{"$schema": "http://json-schema.org/draft-04/schema#", "maximum": 5, "exclusiveMaximum": true}`))
	require.NoError(t, err)
	require.NoError(t, schema.Check([]byte(`4`)))
	require.Error(t, schema.Check([]byte(`5`)))
}
