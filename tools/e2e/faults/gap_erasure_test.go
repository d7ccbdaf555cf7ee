//go:build linux

package faults

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// killInEachPartOfAnErasure strikes each service in a step's transaction, after it has committed earlier steps.
func killInEachPartOfAnErasure(t *testing.T) {
	s := startGapSystem(t, 1)
	neighbour, c := s.enrol("retrying"), s.enrol("standard")
	mark := rig.Unique("mark")
	c.rx.Script(rig.Status(503).With("Retry-After", "3600"))
	c.Patch(c.hook.Path, rig.JSON{"description": mark, "url": c.rx.URL + "/" + mark}).Expect(http.StatusOK)
	c.PublishMany(3000, rig.JSON{"subject": mark})
	s.awaitCount(3000, withStatus, "pending")

	parts := []struct{ service, statement string }{
		{stack.Matcher, "DELETE FROM events WHERE ctid"},
		{stack.Dispatcher, "DELETE FROM deliveries WHERE ctid"},
		{stack.Subscriptions, "DELETE FROM past_versions WHERE ctid"},
		{stack.Audit, "DELETE FROM counts WHERE ctid = ANY(ARRAY("},
		{statement: "no statement has this text"},
	}
	held := s.postgresProxy.holdStatement(t, parts[0].statement)
	c.operator.Delete("/v1/admin/workspaces/" + c.ID).Expect(http.StatusOK)
	for i, part := range parts[:len(parts)-1] {
		held.await(t, 1)
		require.Equal(t, 1, s.count(`subscriptions.erasures WHERE stage = $1`, i))
		replica := s.Of(part.service)[0]
		require.NoError(t, replica.Kill())
		held.cut()
		held = s.postgresProxy.holdStatement(t, parts[i+1].statement)
		s.start(replica)
	}

	done := c.operator.Await("/v1/admin/erasures/"+c.ID, rig.JSON{"status": "done"})
	// Besides the events, a few rows of the outbox may not have been acknowledged. A step that was lost or counted twice has 500.
	assert.InDelta(t, 3050, done.Get("services.0.removed").Int(), 49)
	assert.Empty(t, rig.TablesHolding(t, s.db, mark, c.hook.ID))
	keys, err := rig.KeysHolding(t.Context(), s.redisClient, c.ID, c.hook.ID)
	require.NoError(t, err)
	assert.Empty(t, keys)
	neighbour.AwaitDelivery(neighbour.publish(1)[0], "delivered")
	neighbour.AwaitTotals(rig.JSON{"delivered": 2})
}

// killInAnEventsErasure strikes after the dispatcher has emptied its copy, and before the matcher has.
func killInAnEventsErasure(t *testing.T) {
	s := startGapSystem(t, 1)
	c, mark := s.enrol("standard"), rig.Unique("mark")
	c.rx.Script(rig.Status(503).With("Retry-After", "3600"))
	id := c.Publish(`{"note":"` + mark + `"}`)
	c.AwaitDelivery(id, "pending", rig.JSON{"attempts": 1})

	held := s.postgresProxy.holdStatement(t, "UPDATE events SET data = '', subject = NULL")
	answered := make(chan rig.Answer)
	go func() { answered <- c.operator.With("Postrider-Workspace", c.ID).Delete("/v1/events/" + id) }()
	held.await(t, 1)
	require.NoError(t, s.dispatcher.Kill())
	require.NoError(t, s.matcher.Kill())
	held.cut()
	<-answered
	require.Equal(t, []string{"matcher.events"}, rig.TablesHolding(t, s.db, mark))
	s.start(s.matcher)
	s.start(s.dispatcher)

	s.awaitCount(1, `dispatcher.event_erasures WHERE progress IS NULL`)
	assert.Empty(t, rig.TablesHolding(t, s.db, mark))
	c.AwaitDelivery(id, "cancelled", rig.JSON{"last_error_code": "event_erased"})
}
