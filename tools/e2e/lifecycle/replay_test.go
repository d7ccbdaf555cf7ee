package lifecycle_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestAReplaySendsTheSameBytesUnderTheSameIDsAndIsAudited(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick-hintadata", rig.Status(500), rig.Status(400), rig.Status(200))
	event := c.Publish(awkward)
	failed := c.AwaitDelivery(event, "failed")
	id := failed.Get("id").String()

	rig.Has(t, c.retry(failed).Expect(http.StatusAccepted), rig.JSON{"id": id, "event_id": event, "status": "pending"})
	c.AwaitDelivery(event, "delivered", rig.JSON{
		"id": id, "attempt_history.#.attempt": []int{1, 2, 3}, "attempt_history.#.http_status": []int{500, 400, 200},
	})
	requests := c.rx.Requests()
	require.Len(t, requests, 3)
	for _, request := range requests {
		assert.Equal(t, requests[0].Body, request.Body)
		assert.Equal(t, awkward, request.Get("data").Raw)
		assert.Equal(t, event, request.Header.Get("Idempotency-Key"))
	}
	c.Await("/v1/webhook-audit", rig.JSON{`entries.#(action=="delivery.retried")#.target`: []string{id}})
}

func TestThreeReplaysOfEightAttemptsMakeThirtyTwoAndNoMore(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick-hintadata", rig.Status(503))
	event := c.Publish(`{}`)
	failed := c.AwaitDelivery(event, "failed", rig.JSON{"attempts": 8})
	for _, attempts := range []int{16, 24, 32} {
		c.retry(failed).Expect(http.StatusAccepted)
		failed = c.AwaitDelivery(event, "failed", rig.JSON{"attempts": attempts, "attempt_history.#": attempts})
	}
	c.retry(failed).Problem(409, "replay_limit")
	rig.Has(t, c.reread(failed), rig.JSON{"status": "failed", "attempts": 32})
	assert.Len(t, c.rx.Requests(), 32)
}

func TestOnlyAFailedDeliveryCanBeReplayed(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick-hintadata")
	delivered := c.AwaitDelivery(c.Publish(`{}`), "delivered")
	c.retry(delivered).Problem(409, "not_retryable", "delivered")

	event := c.postpone()
	pending := c.AwaitDelivery(event, "pending")
	c.retry(pending).Problem(409, "not_retryable", "pending")
	rig.Has(t, c.reread(pending), rig.JSON{"attempts": 1, "next_attempt_at": pending.Get("next_attempt_at").String()})

	c.change(rig.JSON{"events": []string{"*"}})
	cancelled := c.AwaitDelivery(event, "cancelled")
	c.retry(cancelled).Problem(409, "not_retryable", "cancelled")
	rig.Has(t, c.reread(cancelled), rig.JSON{"status": "cancelled"})
	assert.Len(t, c.rx.Requests(), 2)
}

func TestAReplayNeedsItsSubscriptionEnabledAndUnchanged(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(customer){
		"paused":     func(c customer) { c.change(rig.JSON{"enabled": false}) },
		"new url":    func(c customer) { c.change(rig.JSON{"url": c.rx.URL + "/new"}) },
		"new events": func(c customer) { c.change(rig.JSON{"events": []string{"order.*"}}) },
		"removed":    func(c customer) { c.Delete(c.hook.Path).Expect(http.StatusOK) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := shared(t, "quick-hintadata", rig.Status(400))
			failed := c.fail()
			spoil(c)
			c.retry(failed).Problem(409, "not_retryable")
			rig.Has(t, c.reread(failed), rig.JSON{"status": "failed", "attempts": 1})
		})
	}
}

func TestAHeldDeliveryIsSettledByHandOnce(t *testing.T) {
	t.Parallel()
	for outcome, status := range map[string]string{"delivered": "delivered", "failed": "failed", "retry": "delivered"} {
		t.Run(outcome, func(t *testing.T) {
			t.Parallel()
			c := shared(t, "propraven", rig.Drop, rig.Status(200))
			event := c.Publish(`{}`)
			held := c.AwaitDelivery(event, "held")
			c.retry(held).Problem(409, "not_retryable", "held")

			c.Post(pathOf(held)+"/resolve", rig.JSON{"outcome": outcome}).Expect(http.StatusOK)
			c.AwaitDelivery(event, status)
			c.Post(pathOf(held)+"/resolve", rig.JSON{"outcome": "retry"}).Problem(409, "conflict")
			assert.Equal(t, outcome == "retry", len(c.rx.Requests()) == 2)
			c.AwaitTotals(rig.JSON{status: 1})
		})
	}
}
