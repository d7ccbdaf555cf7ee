package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDemoOnceVerifiesEveryExampleAndLeavesNoData(t *testing.T) {
	t.Parallel()
	examples := filepath.Join("..", "..", "..", "examples")
	events, err := os.ReadFile(filepath.Join(examples, "events.jsonl"))
	require.NoError(t, err)
	scratch := t.TempDir()

	got := run(t, []string{"TMPDIR=" + scratch}, "demo", "--once")

	require.Zero(t, got.code, got.stderr)
	assert.Equal(t, strings.Count(string(events), "\n"), strings.Count(got.stdout, "  verified  "), got.stdout)
	assert.Contains(t, got.stdout, `"ledger_entry": 9007199254740993`)
	assert.Regexp(t, `http://127.0.0.1:\d+/dashboard/enter\?token=\w+`, got.stdout)
	assertEmptyDir(t, scratch)
}
