package main

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func exportEraseAndImport(s shell) {
	customer := s.customer("exported")
	created := customer.json("webhooks", "create", "http://127.0.0.1:9/exported", "--events", "order.paid")
	id, secret := created.Get("id").Str, created.Get("secret").Str
	require.NotEmpty(s.t, secret)

	plain := s.exits(0, []string{"export", "-w", "exported"}, id, "1 workspace and 1 subscription, without secrets").stdout
	assert.NotContains(s.t, plain, secret)

	folder := s.t.TempDir()
	path := filepath.Join(folder, "all.json")
	customer.exits(exitDenied, []string{"export", "--secrets", path})
	left, err := os.ReadDir(folder)
	require.NoError(s.t, err)
	assert.Empty(s.t, left, "a failed export leaves no file")
	s.exits(exitUsage, []string{"export", folder}, "not a regular file")

	s.ok("export", "-w", "exported", "--secrets", path)
	info, err := os.Stat(path)
	require.NoError(s.t, err)
	assert.Equal(s.t, os.FileMode(0o600), info.Mode())
	saved, err := os.ReadFile(path)
	require.NoError(s.t, err)
	assert.Contains(s.t, string(saved), secret)

	s.ok("workspaces", "delete", "exported", "--yes", "--wait")
	s.exits(exitFailure, []string{"import", s.file(plain)}, "secret")
	s.exits(0, []string{"import", path, "--dry-run"}, "Checked 1 workspace and 1 subscription")
	s.exits(exitFailure, []string{"export", "-w", "exported"}, "exported")
	s.exits(0, []string{"import", path}, "Imported 1 workspace and 1 subscription")
	assert.Equal(s.t, string(saved), s.ok("export", "-w", "exported", "--secrets"))
}
