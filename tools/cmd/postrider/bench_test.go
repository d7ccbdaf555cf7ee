package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/internal/bench"
)

// Not parallel: the load would starve the other tests.
func TestBenchReportsRatesBesideTheBaseline(t *testing.T) {
	scratch := t.TempDir()
	got := run(t, []string{"TMPDIR=" + scratch}, "bench", "--scenarios", "https,separate", "--duration", "100ms", "--json")
	require.Zero(t, got.code, got.stderr)

	var report bench.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	var names []string
	for _, result := range report.Scenarios {
		names = append(names, result.Name)
		assert.Positive(t, result.Deliveries, result.Name)
		assert.Positive(t, result.Verified, result.Name)
		assert.InEpsilon(t, result.PerSecond/result.Direct.PerSecond, result.OfDirect, 1e-9, result.Name)
	}
	assert.Equal(t, []string{"https", "separate-single", "separate-fanout", "separate-batch"}, names)
	for _, name := range []string{"load", "postgres", "redis", "subscriptions", "matcher", "dispatcher", "audit", "gateway"} {
		assert.Positive(t, report.Scenarios[1].Processes[name].PeakMB, name)
	}
	assert.Empty(t, report.Figures)
	assertEmptyDir(t, scratch)
}

func TestBenchGivesTheFiguresOfTheScenariosThatAreNamed(t *testing.T) {
	scratch := t.TempDir()
	got := run(t, []string{"TMPDIR=" + scratch}, "bench", "--scenarios", "broadcast,import", "--duration", "100ms",
		"--subscriptions", "1001", "--audience", "50", "--workspaces", "3", "--json")
	require.Zero(t, got.code, got.stderr)

	var report bench.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	var measured []string
	for _, figure := range report.Figures {
		measured = append(measured, figure.Scenario+" "+figure.Unit)
		assert.Positive(t, figure.Value, figure.Name)
	}
	assert.Equal(t, []string{"broadcast s", "broadcast ms", "broadcast ms", "import s", "import s", "import MB"}, measured)
	assert.Empty(t, report.Scenarios)
	assertEmptyDir(t, scratch)
}

func TestBenchListsTheScenariosWhenOneIsUnknown(t *testing.T) {
	t.Parallel()
	got := run(t, nil, "bench", "--scenarios", "fan-out")
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stderr, `there is no scenario "fan-out": choose from single, fanout`)
}
