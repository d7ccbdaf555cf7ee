package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/internal/bench"
)

// Not parallel: the load would starve the other tests.
func TestBenchReportsEveryScenarioBesideTheBaseline(t *testing.T) {
	scratch := t.TempDir()
	got := run(t, []string{"TMPDIR=" + scratch}, "bench", "--duration", "100ms", "--json")
	require.Zero(t, got.code, got.stderr)

	var report bench.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	assert.Positive(t, report.Direct.PerSecond)
	var names []string
	for _, result := range report.Scenarios {
		names = append(names, result.Name)
		assert.Positive(t, result.Deliveries, result.Name)
		assert.Positive(t, result.Verified, result.Name)
		assert.InEpsilon(t, result.PerSecond/report.Direct.PerSecond, result.OfDirect, 1e-9, result.Name)
	}
	assert.Equal(t, bench.ScenarioNames(), names)
	assertEmptyDir(t, scratch)
}

func TestBenchListsTheScenariosWhenOneIsUnknown(t *testing.T) {
	t.Parallel()
	got := run(t, nil, "bench", "--scenarios", "fan-out")
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stderr, `there is no scenario "fan-out": choose from single, fanout`)
}
