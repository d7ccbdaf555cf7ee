package e2e_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestParallelPublishesWithOneIDMakeOneEvent(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(), pr.Receiver()
	ws.Subscribe(rx.URL)

	fresh := 0
	for _, answer := range rig.Together(50, func(int) rig.Answer { return ws.TryPublish(`{"a":1}`, rig.JSON{"id": "order-1"}) }) {
		result := answer.Expect(http.StatusAccepted)
		rig.Has(t, result, rig.JSON{"id": "order-1"})
		if !result.Get("duplicate").Bool() {
			fresh++
		}
	}
	assert.Equal(t, 1, fresh)

	later := ws.Publish(`{}`)
	ws.AwaitTotals(rig.JSON{"delivered": 2})
	assert.ElementsMatch(t, []string{"order-1", later}, rig.EventIDs(rx.Requests()))
}

func TestAnIDIsStillADuplicateOnALaterDay(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	ws.Publish(`{"a":1}`, rig.JSON{"id": "order-1"})

	for range 3 {
		pr.Clock.Advance(48 * time.Hour)
		for _, answer := range rig.Together(10, func(int) rig.Answer { return ws.TryPublish(`{"a":1}`, rig.JSON{"id": "order-1"}) }) {
			rig.Has(t, answer.Expect(http.StatusAccepted), rig.JSON{"duplicate": true, "matched": 0})
		}
	}
}

func TestAnIDReusedForAnotherEventIsAConflictOnlyInItsAudience(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, id := pr.Workspace(), rig.JSON{"id": "order-1"}
	ws.Publish(`{"a":1}`, id)

	ws.TryPublish(`{"a":2}`, id).Problem(http.StatusConflict, "conflict", "order-1")
	ws.TryPublish(`{"a":1}`, id, rig.JSON{"type": "order.lost"}).Problem(http.StatusConflict, "conflict")
	ws.TryPublish(`{"a":1}`, id, rig.JSON{"subject": "other"}).Problem(http.StatusConflict, "conflict")
	rig.Has(t, pr.Workspace().TryPublish(`{"a":2}`, id).Expect(http.StatusAccepted), rig.JSON{"duplicate": false})
}

func TestABatchAnswersInOrderAndMarksItsDuplicates(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	ws.Subscribe(pr.Receiver().URL)
	ws.Publish(`{}`, rig.JSON{"id": "old"})

	event := func(id string) string { return ws.Event(`{}`, rig.JSON{"id": id}) }
	answer := pr.Operator.Post("/v1/events/batch", rig.Batch(event("b"), event("old"), event("a"), event("b")))
	rig.Has(t, answer.Expect(http.StatusAccepted), rig.JSON{
		"results.#.id":        []string{"b", "old", "a", "b"},
		"results.#.duplicate": []bool{false, true, false, true},
		"results.#.matched":   []int{1, 0, 1, 0},
	})
	ws.AwaitTotals(rig.JSON{"delivered": 3})
}

func TestARefusedBatchQueuesNothing(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	ws.Publish(`{"a":1}`, rig.JSON{"id": "taken"})
	good := ws.Event(`{}`, rig.JSON{"id": "good"})

	pr.Operator.Post("/v1/events/batch", rig.Batch(good, ws.Event(`{}`, rig.JSON{"type": "not a type"}))).
		Problem(http.StatusBadRequest, "invalid_request", "events[1]", "type")
	pr.Operator.Post("/v1/events/batch", rig.Batch(good, ws.Event(`{"a":2}`, rig.JSON{"id": "taken"}))).
		Problem(http.StatusConflict, "conflict", "events[1]")
	rig.Has(t, pr.Operator.Post("/v1/events", good).Expect(http.StatusAccepted), rig.JSON{"duplicate": false})
}
