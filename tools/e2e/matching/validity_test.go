package matching_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

var (
	sourceChanged = rig.JSON{"last_error_code": "source_changed"}
	// unwanted gives an event a type that no subscription has.
	unwanted = rig.JSON{"type": "order.withdrawn"}
)

func revision(subject, name string) rig.JSON { return rig.JSON{"subject": subject, "revision": name} }

// stalled returns a workspace whose deliveries fail, and then wait a minute.
func stalled(pr *rig.Rig, fields ...rig.JSON) *rig.Workspace {
	ws := pr.Workspace(rig.JSON{"profile": "slow-retry"})
	ws.Subscribe(pr.Receiver(rig.Status(503)).URL, fields...)
	return ws
}

func publishWaiting(ws *rig.Workspace, fields ...rig.JSON) string {
	event := ws.Publish(`{}`, fields...)
	ws.AwaitDelivery(event, "pending", rig.JSON{"attempts": 1})
	return event
}

func TestOnlyAnotherRevisionOfTheSameSubjectAndAudienceCancels(t *testing.T) {
	t.Parallel()
	pr, subject, eventType := rig.Broadcasting(t), rig.Unique("product"), rig.Unique("price")
	ws, neighbour := stalled(pr, rig.JSON{"events": []string{eventType}}), stalled(pr, rig.JSON{"events": []string{eventType + ".other"}})
	publish := func(fields ...rig.JSON) string {
		return publishWaiting(ws, append(fields, rig.JSON{"type": eventType})...)
	}

	old := publish(revision(subject, "b"))
	spared := []string{
		publish(revision("repeated", "1")),
		publish(revision("repeated", "1")),
		publish(rig.JSON{"subject": "repeated"}),
		publish(rig.JSON{"subject": subject}),
		publish(revision(subject, "b"), broadcast),
	}
	neighbours := publishWaiting(neighbour, revision(subject, "b"), rig.JSON{"type": eventType + ".other"})
	// Revisions are opaque: the later one counts, however they sort.
	spared = append(spared, publish(revision(subject, "a")))

	ws.AwaitDelivery(old, "cancelled", sourceChanged)
	assert.ElementsMatch(t, spared, rig.Column(ws.Deliveries("status=pending"), "event_id"))
	neighbour.AwaitDelivery(neighbours, "pending")
}

func TestANewerRevisionCancelsEvenIfItMatchesNothing(t *testing.T) {
	t.Parallel()
	ws := stalled(rig.Shared(t))
	old := publishWaiting(ws, revision("p", "1"))
	rig.Has(t, ws.TryPublish(`{}`, revision("p", "2"), unwanted).Expect(http.StatusAccepted), rig.JSON{"matched": 0})
	ws.AwaitDelivery(old, "cancelled", sourceChanged)
}

func TestOfSeveralRevisionsInOneBatchOnlyTheLastIsSent(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(), pr.Receiver()
	ws.Subscribe(rx.URL)
	batch := rig.Batch(ws.Event(`{}`, revision("p", "1")), ws.Event(`{}`, revision("p", "2")), ws.Event(`{}`, revision("p", "1")))
	events := rig.Column(pr.Operator.Post("/v1/events/batch", batch).Expect(http.StatusAccepted).Get("results").Array(), "id")

	ws.AwaitDelivery(events[0], "cancelled", sourceChanged)
	ws.AwaitDelivery(events[1], "cancelled", sourceChanged)
	ws.AwaitDelivery(events[2], "delivered")
	assert.Equal(t, events[2:], rig.EventIDs(rx.Requests()))
}

func TestAnAttemptThatFailsAfterItsEventWasSupersededIsNotRetried(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	held, open := rig.Gate()
	ws := pr.Workspace(rig.JSON{"profile": "slow-retry"})
	rx := pr.Receiver(func(w http.ResponseWriter, req *http.Request) {
		held(w, req)
		w.WriteHeader(http.StatusServiceUnavailable)
	}, rig.Status(503))
	ws.Subscribe(rx.URL)
	inFlight := ws.Publish(`{}`, revision("p", "1"))
	rx.Await(1)
	waiting := publishWaiting(ws, revision("p", "1"))
	ws.Publish(`{}`, revision("p", "2"), unwanted)
	ws.AwaitDelivery(waiting, "cancelled", sourceChanged)

	open()
	ws.AwaitDelivery(inFlight, "cancelled", sourceChanged, rig.JSON{"attempts": 1})
}

func TestRecoveringAPauseSendsOnlyWhatIsStillCurrent(t *testing.T) {
	t.Parallel()
	pr, since := rig.Shared(t), time.Now().Add(-time.Minute)
	ws, rx := pr.Workspace(), pr.Receiver()
	hook := ws.Subscribe(rx.URL)
	ws.Patch(hook.Path, rig.JSON{"enabled": false}).Expect(http.StatusOK)
	ws.Publish(`{}`, revision("p", "1"))
	ws.Publish(`{}`, rig.JSON{"expires_at": since})
	current := ws.Publish(`{}`, revision("p", "2"))
	ws.Patch(hook.Path, rig.JSON{"enabled": true}).Expect(http.StatusOK)

	rig.Has(t, ws.Post(hook.Path+"/recover", rig.JSON{"since": since, "missing": true}).Expect(http.StatusAccepted), rig.JSON{"queued": 1})
	ws.AwaitDelivery(current, "delivered")
	assert.Equal(t, []string{current}, rig.EventIDs(rx.Requests()))
}

func TestSourceValidityWithTimeAndOutages(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})

	pr.Run("expiry cancels what is unsent", func(_ *testing.T, pr *rig.PrivateRig) {
		ws, expired := stalled(pr.Rig), rig.JSON{"last_error_code": "source_expired"}
		late := ws.Publish(`{}`, rig.JSON{"expires_at": pr.Clock.Now().Add(-time.Second)})
		ws.AwaitDelivery(late, "cancelled", expired, rig.JSON{"attempts": 0})

		event := publishWaiting(ws, rig.JSON{"expires_at": pr.Clock.Now().Add(30 * time.Second)})
		lasting := publishWaiting(ws, rig.JSON{"expires_at": pr.Clock.Now().Add(time.Hour)})
		pr.Clock.Advance(30 * time.Second)
		ws.AwaitDelivery(event, "cancelled", expired, rig.JSON{"attempts": 1})
		ws.AwaitDelivery(lasting, "pending")
	})

	pr.Run("a superseded or expired event can be neither retried nor recovered", func(t *testing.T, pr *rig.PrivateRig) {
		ws, rx := pr.Workspace(rig.JSON{"profile": "single-attempt"}), pr.Receiver(rig.Status(500))
		hook, since := ws.Subscribe(rx.URL), pr.Clock.Now().Add(-time.Second)
		retryPath := func(event string) string {
			return "/v1/webhook-deliveries/" + ws.AwaitDelivery(event, "failed").Get("id").String() + "/retry"
		}
		superseded := retryPath(ws.Publish(`{}`, revision("p", "1")))
		expired := retryPath(ws.Publish(`{}`, rig.JSON{"expires_at": pr.Clock.Now().Add(time.Hour)}))
		current := ws.Publish(`{}`, revision("p", "2"))
		ws.AwaitDelivery(current, "failed")
		pr.Clock.Advance(time.Hour)
		rx.Script(rig.Status(200))

		ws.Post(superseded, rig.JSON{}).Problem(http.StatusConflict, "not_retryable", "revision")
		ws.Post(expired, rig.JSON{}).Problem(http.StatusConflict, "not_retryable", "expired")
		rig.Has(t, ws.Post(hook.Path+"/recover", rig.JSON{"since": since}).Expect(http.StatusAccepted), rig.JSON{"queued": 1})
		ws.AwaitDelivery(current, "delivered")
		assert.Len(t, rx.Requests(), 4)
	})

	pr.Run("a large fan-out that a newer revision overtakes is never sent", func(t *testing.T, pr *rig.PrivateRig) {
		const audience = 1200 // more than one outbox row holds
		ws, rx := pr.Workspace(), pr.Receiver()
		for first := 0; first < audience; first += audience / 2 {
			items := make([]rig.JSON, audience/2)
			for i := range items {
				items[i] = rig.JSON{"workspace_id": ws.ID, "url": fmt.Sprint(rx.URL, "/", first+i), "events": []string{rig.EventType}, "unsigned": true}
			}
			pr.Operator.Post(imports, rig.JSON{"subscriptions": items}).Expect(http.StatusOK)
		}
		pr.Restart(stack.Dispatcher, func() {
			rig.Has(t, ws.TryPublish(`{}`, revision("p", "1")).Expect(http.StatusAccepted), rig.JSON{"matched": audience})
			ws.Publish(`{}`, revision("p", "2"), unwanted)
		})
		metrics := ws.AwaitTotals(rig.JSON{"cancelled": audience})
		rig.Has(t, metrics, rig.JSON{"by_error_code": rig.JSON{"source_changed": audience}})
		require.Empty(t, rx.Requests())
	})
}
