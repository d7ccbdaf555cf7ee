package e2e_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func TestABacklogSurvivesRedisBeingFlushed(t *testing.T) {
	t.Parallel()
	// More than Redis holds for one subscription, so the rest must come from Postgres as well.
	const backlog = 1500
	pr := rig.Private(t, rig.Settings{})
	held, open := rig.Gate()
	ws, rx := pr.Workspace(rig.JSON{"profile": "patient"}), pr.Receiver(held)
	ws.Subscribe(rx.URL)
	events := ws.PublishMany(backlog)
	ws.AwaitTotals(rig.JSON{"sending": 32, "pending": backlog - 32})

	pr.FlushRedis()
	open()
	ws.AwaitTotals(rig.JSON{"delivered": backlog})
	assert.ElementsMatch(t, events, rig.EventIDs(rx.Requests()))
}

func TestAWaitingRetrySurvivesRedisBeingFlushedAndTheDispatcherRestarting(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace(rig.JSON{"profile": "slow-retry"})
	ws.Subscribe(pr.Receiver(rig.Status(500), rig.Status(200)).URL)
	event := ws.Publish(`{}`)
	due := ws.AwaitDelivery(event, "pending", rig.JSON{"attempts": 1}).Get("next_attempt_at").Time()

	pr.Restart(stack.Dispatcher, pr.FlushRedis)
	ws.AwaitDelivery(ws.Publish(`{}`), "delivered")
	pr.Clock.Advance(time.Minute)
	retry := ws.AwaitDelivery(event, "delivered", rig.JSON{"attempts": 2}).Get("attempt_history.1")
	assert.False(t, retry.Get("started_at").Time().Before(due), "the retry was early")
}

func TestADispatcherRestartLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws, rx := pr.Workspace(), pr.Receiver()
	ws.Subscribe(rx.URL, rig.JSON{"max_concurrency": 4})
	events := ws.PublishMany(300)
	rx.Await(1)

	pr.Restart(stack.Dispatcher, func() {
		events = append(events, ws.PublishMany(50)...)
		refused := ws.Get("/v1/webhook-deliveries")
		refused.Problem(http.StatusServiceUnavailable, "unavailable")
		assert.NotEmpty(t, refused.Header.Get("Retry-After"))
	})
	ws.AwaitTotals(rig.JSON{"delivered": len(events)})
	assert.ElementsMatch(t, events, rig.EventIDs(rx.Requests()))
}

func TestEveryOtherServicePicksUpWhereItStopped(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws, rx := pr.Workspace(), pr.Receiver()
	hook := ws.Subscribe(rx.URL)

	var events []string
	for _, service := range []string{stack.Audit, stack.Matcher, stack.Gateway, stack.Subscriptions} {
		events = append(events, ws.PublishMany(10)...)
		pr.Restart(service, nil)
		ws.AwaitTotals(rig.JSON{"delivered": len(events)})
	}
	assert.ElementsMatch(t, events, rig.EventIDs(rx.Requests()))
	assert.NoError(t, rx.Requests()[len(events)-1].Verify(hook.Secret))
}
