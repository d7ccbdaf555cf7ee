package e2e_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// In these tests the backlog cannot move at all, so what arrives has overtaken it.

func TestAHangingReceiverWithABacklogDoesNotHoldUpAHealthyOne(t *testing.T) {
	t.Parallel()
	const backlog = 5000
	pr := rig.Private(t, rig.Settings{})
	ws, hanging, healthy := pr.Workspace(rig.JSON{"profile": "patient"}), pr.Receiver(rig.Hang), pr.Receiver()
	ws.Subscribe(hanging.URL)
	ws.Subscribe(healthy.URL, rig.JSON{"events": []string{"order.shipped"}})
	ws.PublishMany(backlog)
	ws.AwaitTotals(rig.JSON{"sending": 32, "pending": backlog - 32})

	ws.AwaitDelivery(ws.Publish(`{}`, rig.JSON{"type": "order.shipped"}), "delivered")
	assert.Len(t, hanging.Await(32), 32, "max_concurrency is 32 by default")
}

func TestABusyWorkspaceDoesNotStarveAnother(t *testing.T) {
	t.Parallel()
	const subscriptions, events = 20, 256
	pr := rig.Private(t, rig.Settings{})
	busy, hanging := pr.Workspace(rig.JSON{"profile": "patient"}), pr.Receiver(rig.Hang)
	for range subscriptions {
		busy.Subscribe(hanging.URL, rig.JSON{"max_concurrency": events})
	}
	busy.PublishMany(events)
	busy.Await("/v1/webhook-metrics", rig.JSON{"total": subscriptions * events})
	hanging.Await(1)

	quiet := pr.Workspace()
	quiet.Subscribe(pr.Receiver().URL)
	for range 5 {
		quiet.AwaitDelivery(quiet.Publish(`{}`), "delivered")
	}
	assert.Less(t, len(hanging.Requests()), subscriptions*events, "the busy workspace was given every slot that it asked for")
}

func TestTwoDispatchersShareTheConcurrencyCapAndSendEachDeliveryOnce(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Dispatchers: 2})
	held, open := rig.Gate()
	ws, rx := pr.Workspace(rig.JSON{"profile": "patient"}), pr.Receiver(held)
	ws.Subscribe(rx.URL, rig.JSON{"max_concurrency": 4})
	events := ws.PublishMany(200)
	ws.AwaitTotals(rig.JSON{"sending": 4, "pending": 196})
	assert.Len(t, rx.Await(4), 4)

	open()
	ws.AwaitTotals(rig.JSON{"delivered": 200})
	assert.ElementsMatch(t, events, rig.EventIDs(rx.Requests()))
}

func TestAnAnswerJustUnderTheTimeoutMeansOneRequestFromTwoDispatchers(t *testing.T) {
	t.Parallel()
	const timeout = 15 * time.Second // the standard profile's
	pr := rig.Private(t, rig.Settings{Dispatchers: 2})
	ws, rx := pr.Workspace(), pr.Receiver(func(http.ResponseWriter, *http.Request) { time.Sleep(timeout * 4 / 5) })
	ws.Subscribe(rx.URL)
	ws.AwaitDelivery(ws.Publish(`{}`), "delivered", rig.JSON{"attempts": 1})
	assert.Len(t, rx.Requests(), 1)
}
