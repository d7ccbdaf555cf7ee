//go:build long

package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/tools/internal/bench"
)

// Not parallel: the load would starve the other tests.
func TestBenchReportsRatesBesideTheBaseline(t *testing.T) {
	scratch := t.TempDir()
	got := run(t, []string{"TMPDIR=" + scratch}, "bench", "--scenarios", "https,separate,distant,ordered,pull", "--duration", "100ms", "--json")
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
	assert.Equal(t, []string{"https", "separate-single", "separate-fanout", "separate-batch", "distant-single", "distant-fanout", "ordered", "pull"}, names)
	for _, name := range []string{"load", "postgres", "redis", "subscriptions", "matcher", "dispatcher", "audit", "gateway"} {
		assert.Positive(t, report.Scenarios[1].Processes[name].PeakMB, name)
		assert.Positive(t, report.Scenarios[4].Processes[name].PeakMB, name)
	}
	require.Len(t, report.Figures, 2)
	for _, latency := range report.Figures {
		assert.Equal(t, "distant", latency.Scenario)
		assert.Greater(t, latency.Value, 2.0, "an event needs at least one delayed round trip")
	}
	assertEmptyDir(t, scratch)
}

func TestBenchComparesBrokersWithHTTPInTheSameRun(t *testing.T) {
	scratch := t.TempDir()
	got := run(t, []string{"TMPDIR=" + scratch}, "bench", "--scenarios", "kafka,rabbitmq", "--duration", "100ms", "--json")
	require.Zero(t, got.code, got.stderr)

	var report bench.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	require.Len(t, report.Scenarios, 3)
	assert.Equal(t, "batch", report.Scenarios[0].Name)
	for _, result := range report.Scenarios[1:] {
		assert.Positive(t, result.Verified, result.Name)
		assert.InEpsilon(t, result.PerSecond/report.Scenarios[0].PerSecond, result.OfHTTP, 1e-9, result.Name)
		assert.InEpsilon(t, 0.5, result.TargetOfHTTP, 1e-9, result.Name)
	}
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
	assert.Equal(t, []string{"broadcast s", "broadcast %", "broadcast ms", "broadcast ms", "import s", "import s", "import MB"}, measured)
	assert.Empty(t, report.Scenarios)
	assertEmptyDir(t, scratch)
}

func TestBenchCountsWhatAnEventCostsTheStores(t *testing.T) {
	scratch := t.TempDir()
	got := run(t, []string{"TMPDIR=" + scratch}, "bench", "--scenarios", "bytes,lone,idle", "--duration", "100ms",
		"--events", "200", "--binary", binary(t), "--json")
	require.Zero(t, got.code, got.stderr)

	var report bench.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	values, rows := map[string]float64{}, map[string]int{}
	for _, figure := range report.Figures {
		values[figure.Name] = figure.Value
		rows[figure.Scenario]++
		if figure.Scenario == "bytes" {
			assert.Greater(t, figure.Value, 0.5, "%s: the payload is stored, and does not compress away", figure.Name)
		}
	}
	assert.Equal(t, map[string]int{"bytes": 4, "lone": 9, "idle": 1}, rows)
	for _, name := range []string{"round trips to Postgres, until receipt", "commits that wrote, until receipt", "of one core, for the services, Postgres and Redis"} {
		assert.Positive(t, values[name], name)
	}
	assertEmptyDir(t, scratch)
}

func TestBenchTimesABystanderBesideEveryNeighbour(t *testing.T) {
	scratch := t.TempDir()
	got := run(t, []string{"TMPDIR=" + scratch}, "bench", "--scenarios", "neighbours", "--duration", "100ms",
		"--audience", "500", "--backlog", "1000", "--workspaces", "3", "--json")
	require.Zero(t, got.code, got.stderr)

	var report bench.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	var timed, counted []string
	for _, figure := range report.Figures {
		row := strings.TrimPrefix(figure.Scenario, "neighbours/")
		switch {
		case figure.AtMost == nil:
		case *figure.AtMost == 100 && figure.Value > 0:
			timed = append(timed, row)
		case *figure.AtMost == 0:
			counted = append(counted, row)
		}
	}
	rows := strings.Fields("filters saves wildcard checks lists recovery uploads publishing broadcast snapshot backfill cancel wide unread overrun erasure")
	assert.Equal(t, rows, timed, got.stderr)
	assert.Equal(t, rows, counted, got.stderr)
	// A machine that stalls makes calls time out, which only a quiet one can judge. Any other refusal is the neighbour's doing.
	for line := range strings.Lines(got.stderr) {
		if strings.Contains(line, "were refused") {
			assert.Contains(t, line, fault.Outage().Detail)
		}
	}
	assertEmptyDir(t, scratch)
}

func TestBenchComparesTheRelayWithTheBatchRoute(t *testing.T) {
	scratch := t.TempDir()
	got := run(t, []string{"TMPDIR=" + scratch}, "bench", "--scenarios", "relay", "--duration", "100ms", "--json")
	require.Zero(t, got.code, got.stderr)

	var report bench.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	require.Len(t, report.Scenarios, 2)
	batch, relay := report.Scenarios[0], report.Scenarios[1]
	assert.Positive(t, relay.Verified)
	assert.Zero(t, relay.Repeated)
	assert.Positive(t, relay.Processes["relay"].PeakMB)
	assert.InEpsilon(t, relay.PerSecond/batch.PerSecond, relay.OfHTTP, 1e-9)
	require.Len(t, report.Figures, 2)
	assert.Positive(t, report.Figures[1].Value)
	assertEmptyDir(t, scratch)
}
