package operations_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestABacklogSurvivesAFailoverOfARedisClusterWithADatabaseForEachService(t *testing.T) {
	t.Parallel()
	// Enough workspaces that every master has some.
	const workspaces, each = 24, 3
	pr := rig.Private(t, rig.Settings{ScaledOut: true, Dispatchers: 2})
	held, open := rig.Gate()
	rx := pr.Receiver(held)
	var all []*rig.Workspace
	var events []string
	for range workspaces {
		ws := pr.Workspace(rig.JSON{"profile": "patient"})
		ws.Subscribe(rx.URL, rig.JSON{"max_concurrency": 1})
		all, events = append(all, ws), append(events, ws.PublishMany(each)...)
	}
	rx.Await(workspaces)

	require.NoError(t, pr.StopRedisMaster())
	open()
	for _, ws := range all {
		events = append(events, ws.Publish(`{}`))
	}
	for _, ws := range all {
		ws.AwaitTotals(rig.JSON{"delivered": each + 1})
	}
	assert.ElementsMatch(t, events, rig.EventIDs(rx.Requests()))
}
