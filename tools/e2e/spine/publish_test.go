package spine

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestBadEventsAreRefusedByNameAndHarmNoOthers(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(), pr.Receiver()
	ws.Subscribe(rx.URL)
	accepted := []string{ws.Publish(`{"n":1}`, rig.JSON{"id": "taken"})}
	good := ws.Event(`{}`)

	const single, batch = "/v1/events", "/v1/events/batch"
	bad := []struct {
		path, body    string
		status        int
		code, mention string
	}{
		{single, `{"type":`, 400, "invalid_request", "JSON"},
		{single, ws.Event(`{"a":}`), 400, "invalid_request", "data"},
		{single, ws.Event(`[1]`), 400, "invalid_request", "data"},
		{single, ws.Event("{\"a\":\"\xff\"}"), 400, "invalid_request", "data"},
		{single, ws.Event(dataOfDepth(101)), 400, "invalid_request", "data"},
		{single, ws.Event(dataOfDepth(20_000)), 400, "invalid_request", "data"},
		{single, ws.Event(dataOfSize(maxDataBytes + 1)), 413, "too_large", "data"},
		{single, ws.Event(`{}`, rig.JSON{"subject": "a\x00b"}), 400, "invalid_request", "subject"},
		{single, ws.Event(`{}`, rig.JSON{"type": 7}), 400, "invalid_request", "type"},
		{single, ws.Event(`{}`, rig.JSON{"occurred_at": "yesterday"}), 400, "invalid_request", "occurred_at"},
		{single, ws.Event(`{}`, rig.JSON{"colour": "red"}), 400, "invalid_request", "colour"},
		{single, ws.Event(`{}`, rig.JSON{"workspace_id": "nobody"}), 404, "not_found", "workspace_id"},
		{single, ws.Event(`{"n":2}`, rig.JSON{"id": "taken"}), 409, "conflict", "id"},
		{batch, rig.Batch(good, ws.Event(`{}`, rig.JSON{"id": "a b"})), 400, "invalid_request", "events[1].id"},
		{batch, rig.Batch(good, ws.Event(`{"n":2}`, rig.JSON{"id": "taken"})), 409, "conflict", "events[1].id"},
		{batch, rig.Batch(slices.Repeat([]string{good}, 1001)...), 413, "too_large", "events"},
		{batch, strings.Repeat(" ", 16<<20) + rig.Batch(good), 413, "too_large", "16 MiB"},
	}

	answers := rig.Together(3*len(bad), func(i int) rig.Answer {
		if i < len(bad) {
			return pr.Operator.Post(bad[i].path, bad[i].body)
		}
		return pr.Operator.Post(single, good)
	})

	for i, c := range bad {
		answers[i].Problem(c.status, c.code, c.mention)
	}
	for _, answer := range answers[len(bad):] {
		accepted = append(accepted, answer.Expect(202).Get("id").String())
	}
	ws.AwaitTotals(rig.JSON{"delivered": len(accepted)})
	assert.ElementsMatch(t, accepted, rig.EventIDs(rx.Requests()))
}

func TestNULInOtherTextIsRefusedByName(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()

	ws.TrySubscribe(pr.Receiver().URL, rig.JSON{"description": "a\x00b"}).Problem(400, "invalid_request", "description")
	ws.Get("/v1/webhook-deliveries?subject=a%00b").Problem(400, "invalid_request", "subject")
	ws.Get("/v1/webhook-metrics?subscription_id=a%00b").Problem(400, "invalid_request", "subscription_id")
	pr.Operator.Post("/v1/admin/workspaces", rig.JSON{"name": "a\x00b"}).Problem(400, "invalid_request", "name")
}

func TestTheWorkspaceHeaderMustAgreeWithTheAudience(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, other := pr.Workspace(), pr.Workspace()
	operator := pr.Operator.With("Postrider-Workspace", ws.ID)
	broadcast := rig.JSON{"type": rig.Unique("news"), "broadcast": true, "data": rig.JSON{}}

	operator.Post("/v1/events", other.Event(`{}`)).Problem(400, "invalid_request", "Postrider-Workspace")
	operator.Post("/v1/events", broadcast).Problem(400, "invalid_request", "Postrider-Workspace")
	operator.Post("/v1/events/batch", rig.Batch(ws.Event(`{}`), other.Event(`{}`))).Problem(400, "invalid_request", "events[1]")
	operator.Post("/v1/events", ws.Event(`{}`)).Expect(202)
}

func TestParallelPublishesOfOneIDMakeOneEvent(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(), pr.Receiver()
	ws.Subscribe(rx.URL)

	assert.Equal(t, 1, publishInParallel(ws, "order-7"))

	ws.AwaitDelivery("order-7", "delivered")
	assert.Len(t, rx.Requests(), 1)
}

// publishInParallel sends one event 50 times at once, and counts the answers that call it new.
func publishInParallel(ws *rig.Workspace, id string) (fresh int) {
	for _, answer := range rig.Together(50, func(int) rig.Answer { return ws.TryPublish(`{}`, rig.JSON{"id": id}) }) {
		if !answer.Expect(202).Get("duplicate").Bool() {
			fresh++
		}
	}
	return fresh
}

func TestAnIDIsStillTakenOnTheNextDay(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	assert.Equal(t, 1, publishInParallel(ws, "order-7"))

	pr.Clock.Advance(25 * time.Hour)

	assert.Zero(t, publishInParallel(ws, "order-7"))
}
