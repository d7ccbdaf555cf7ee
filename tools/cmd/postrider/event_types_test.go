package main

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func syncEventTypes(s shell) {
	dir := s.t.TempDir()
	require.NoError(s.t, os.CopyFS(dir, os.DirFS("../../../examples/event-types")))
	write := func(name, text string) {
		require.NoError(s.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	write("shop%2Forders%2Fcreate.json", `{"description": "Made", "example": {"id": 7615917337495251231, "note": "a<b \u00e9"}}`)
	write("issue:opened.json", `{"description": "Opened"}`)
	write("zone.json", `{"schema": {"type": "text"}}`)
	s.exits(exitFailure, []string{"event-types", "sync", dir}, "zone.json: schema:", "Nothing was changed")
	require.NoError(s.t, os.Remove(filepath.Join(dir, "zone.json")))
	s.exits(0, []string{"event-types", "sync", dir, "--dry-run"}, "5 would be created")
	s.exits(0, []string{"event-types"}, "The catalogue is empty")

	s.exits(0, []string{"event-types", "sync", dir}, "5 created, 0 updated, 0 unchanged")
	s.exits(0, []string{"event-types"}, "shop/orders/create", "issue:opened", "A sale of the parcel")
	const written = `event_types.#(name=="parcel.sold").updated_at`
	before := s.json("event-types").Get(written).Str
	write("issue:opened.json", `{"description": "Reopened"}`)
	require.NoError(s.t, os.Remove(filepath.Join(dir, "parcel.permit_filed.json")))
	rig.Has(s.t, s.json("event-types", "sync", dir), rig.JSON{
		"created.#": 0, "updated": []string{"issue:opened"}, "unchanged.#": 3, "not_in_folder": []string{"parcel.permit_filed"},
	})
	after := s.json("event-types")
	rig.Has(s.t, after, rig.JSON{"event_types.#": 5, `event_types.#(name=="issue:opened").description`: "Reopened"})
	assert.Equal(s.t, before, after.Get(written).Str)
}
