package eventtypes_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/eventtypes"
)

func read(t *testing.T, texts map[string]string) (eventtypes.Folder, error) {
	dir, files := filepath.Join(t.TempDir(), ".types"), fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	require.NoError(t, os.CopyFS(dir, files))
	return eventtypes.Read(dir)
}

func TestATypeIsNamedByItsFileUnlessItNamesItself(t *testing.T) {
	t.Parallel()
	folder, err := read(t, map[string]string{
		"order.paid.json": "{}", "orders/create.json": "{}", "orders%2Fdelete.JSON": "{}", "issue:opened.json": "{}", "issue%3Aclosed.json": "{}",
		"any name.json": `{"name": "app/uninstalled"}`,
		"README.md":     "# Types", ".DS_Store": "\x00", "._order.paid.json": "\x00", ".git/config.json": "[",
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"app/uninstalled", "issue:closed", "issue:opened", "order.paid", "orders/create", "orders/delete"}, slices.Sorted(maps.Keys(folder.Files)))
	assert.Equal(t, []string{"README.md"}, folder.Skipped)
}

func TestEveryFileWithAMistakeIsNamed(t *testing.T) {
	t.Parallel()
	cases := map[string]struct{ text, want string }{
		"syntax.json":       {"{\n\"description\": \"a\",\n}", "line \\d.*not valid JSON"},
		"empty.json":        {"\n", "is empty"},
		"two.json":          {"{}\n{}", "line 2: is a second entry"},
		"member.json":       {`{"summary": "a"}`, "summary"},
		"long.json":         {`{"description": "` + strings.Repeat("a", 4097) + `"}`, "description: "},
		"schema.json":       {`{"schema": {"type": "text"}}`, "schema: at /type"},
		"example.json":      {`{"schema": {"required": ["id"]}, "example": {}}`, "example: must meet the schema"},
		"good copy.json":    {"{}", "its name without .json is the event type"},
		"name.json":         {`{"name": "a..b"}`, "name: must be"},
		"same-as-good.json": {`{"name": "good"}`, ".*good.json describes good too"},
	}
	files := map[string]string{"good.json": "{}"}
	for name, c := range cases {
		files[name] = c.text
	}
	_, err := read(t, files)
	require.Error(t, err)
	assert.Len(t, strings.Split(err.Error(), "\n"), len(cases))
	for name, c := range cases {
		assert.Regexp(t, "/"+name+": "+c.want, err.Error())
	}

	_, err = read(t, map[string]string{"order.paid.yaml": "description: a"})
	assert.ErrorContains(t, err, "has no .json file")
}

func TestHowAFileIsSavedMakesNoDifference(t *testing.T) {
	t.Parallel()
	const text = "{\r\n\t\"description\": \"Payé\",\r\n\t\"example\": {\r\n\t\t\"total\": 1.10\r\n\t}\r\n}\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	folder, err := read(t, map[string]string{"crlf.json": text, "mark.json": "\uFEFF" + text, "wide.json": wide, "digits.json": text, "schema.json": text, "new.json": text})
	require.NoError(t, err)

	stored := func(name, example string) *postriderv1.EventType {
		return &postriderv1.EventType{Name: name, Description: "Payé", Example: []byte(example)}
	}
	withSchema := stored("schema", `{"total":1.10}`)
	withSchema.Schema = []byte("true")
	assert.Equal(t, eventtypes.Changes{
		Created: []string{"new"}, Updated: []string{"digits", "schema"}, Unchanged: []string{"crlf", "mark", "wide"}, NotInFolder: []string{"old"},
	}, folder.Compare([]*postriderv1.EventType{
		stored("crlf", `{"total": 1.10}`), stored("mark", `{"total":1.10}`), stored("wide", `{"total":1.10}`), stored("digits", `{"total":1.1}`), withSchema, stored("old", "{}"),
	}))
}
