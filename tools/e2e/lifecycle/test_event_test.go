package lifecycle_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestATestEventIsSignedLikeAnyOtherAndCarriesNoCustomerData(t *testing.T) {
	t.Parallel()
	gate, open := rig.Gate()
	c := shared(t, "hintadata", gate)
	queued := c.sendTest().Expect(http.StatusAccepted)
	rig.Has(t, queued, rig.JSON{"status": "pending"})
	event := queued.Get("event_id").String()

	request := c.rx.Await(1)[0]
	c.AwaitDelivery(event, "sending") // Neither queuing nor arriving is yet a success.
	open()
	c.AwaitDelivery(event, "delivered", rig.JSON{"id": queued.Get("delivery_id").String(), "subscription_id": c.hook.ID})
	rig.Has(t, request.Get("@this"), rig.JSON{"id": event, "type": "webhook.test", "data": rig.JSON{"test": true}})
	assert.Equal(t, event, request.Header.Get("Idempotency-Key"))
	assert.NoError(t, verifyHintadata(request, c.hook.Secret))
}

func TestATestNeedsConfirmationAndAnEnabledSubscriptionAndARefusalCostsNoTurn(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata")
	c.Post(c.hook.Path+"/test", rig.JSON{}).Problem(400, "invalid_request", "confirm")
	c.change(rig.JSON{"enabled": false})
	c.sendTest().Problem(409, "conflict")
	assert.Empty(t, c.Deliveries(""))

	c.change(rig.JSON{"enabled": true})
	c.sendTest().Expect(http.StatusAccepted)
}

func TestEachSubscriptionGetsOneTestAMinute(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	c := newCustomer(pr.Rig, "hintadata")
	sibling := c
	sibling.hook = c.Subscribe(c.rx.URL)

	c.sendTest().Expect(http.StatusAccepted)
	pr.Clock.Advance(45 * time.Second)
	tooSoon := c.sendTest()
	tooSoon.Problem(429, "rate_limited")
	assert.NotEmpty(t, tooSoon.Header.Get("Retry-After"))
	sibling.sendTest().Expect(http.StatusAccepted)

	pr.Clock.Advance(15 * time.Second)
	c.sendTest().Expect(http.StatusAccepted)
	assert.Len(t, c.Deliveries(""), 3)
}

func TestATestKeyManagesSeparateSubscriptionsThatAreNeverSentTo(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	live := newCustomer(pr, "hintadata")
	sandbox := customer{Workspace: live.WithNewKey(rig.JSON{"mode": "test"}), rx: pr.Receiver()}
	sandbox.hook = sandbox.Subscribe(sandbox.rx.URL)
	sandbox.Patch(live.hook.Path, rig.JSON{"enabled": false}).Problem(404, "not_found")
	live.Post(sandbox.hook.Path+"/test", rig.JSON{"confirm": true}).Problem(404, "not_found")

	test := sandbox.sendTest().Expect(http.StatusAccepted).Get("event_id").String()
	cancelled := sandbox.AwaitDelivery(test, "cancelled", rig.JSON{"attempts": 0, "last_error_code": "test_mode"})
	sandbox.retry(cancelled).Problem(409, "not_retryable")
	live.deliver()

	assert.Len(t, live.Deliveries(""), 1)
	assert.Len(t, sandbox.Deliveries(""), 1)
	assert.Zero(t, sandbox.rx.Connections())
}
