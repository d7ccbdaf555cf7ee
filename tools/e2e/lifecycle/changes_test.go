package lifecycle_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// queueBehindGate leaves one delivery in flight and one waiting for its slot, until open is called.
func (c customer) queueBehindGate() (inFlight, queued string, open func()) {
	gate, open := rig.Gate()
	c.rx.Script(gate)
	c.change(rig.JSON{"max_concurrency": 1})
	events := c.PublishMany(2)
	c.rx.Await(1)
	c.AwaitDelivery(events[0], "sending")
	c.AwaitDelivery(events[1], "pending", rig.JSON{"attempts": 0, "waiting_for": "capacity"})
	return events[0], events[1], open
}

func TestAPauseQueuesNothingNewAndKeepsWhatWasQueued(t *testing.T) {
	t.Parallel()
	c := shared(t, "patient")
	inFlight, queued, open := c.queueBehindGate()
	rig.Has(t, c.change(rig.JSON{"enabled": false}), rig.JSON{"enabled": false, "url": c.rx.URL, "max_concurrency": 1})
	open()
	c.AwaitDelivery(inFlight, "delivered")
	rig.Has(t, c.TryPublish(`{}`).Expect(http.StatusAccepted), rig.JSON{"matched": 0})
	c.AwaitDelivery(queued, "pending", rig.JSON{"attempts": 0, "waiting_for": "paused"})

	c.change(rig.JSON{"enabled": true})
	c.AwaitDelivery(queued, "delivered", rig.JSON{"attempts": 1, "waiting_for": nil})
	assert.Equal(t, []string{inFlight, queued}, rig.EventIDs(c.rx.Requests()))
}

func TestALapseHoldsWhatWasQueuedAndWhatItMissedIsNeverRecovered(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c := newCustomer(pr, "patient")
	inFlight, queued, open := c.queueBehindGate()
	pr.Operator.Patch("/v1/admin/workspaces/"+c.ID, rig.JSON{"lapsed": true}).Expect(http.StatusOK)
	open()
	c.AwaitDelivery(inFlight, "delivered")
	rig.Has(t, c.TryPublish(`{}`).Expect(http.StatusAccepted), rig.JSON{"matched": 0})
	c.AwaitDelivery(queued, "pending", rig.JSON{"attempts": 0, "waiting_for": "lapsed"})

	pr.Operator.Patch("/v1/admin/workspaces/"+c.ID, rig.JSON{"lapsed": false}).Expect(http.StatusOK)
	c.AwaitDelivery(queued, "delivered", rig.JSON{"attempts": 1})
	assert.Zero(t, c.recovered(rig.JSON{"missing": true}))
}

func TestAQueuedDeliveryFollowsANewURL(t *testing.T) {
	t.Parallel()
	c, moved := shared(t, "patient"), rig.Shared(t).Receiver()
	inFlight, queued, open := c.queueBehindGate()
	c.change(rig.JSON{"url": moved.URL})
	open()
	c.AwaitDelivery(queued, "delivered")
	assert.Equal(t, []string{inFlight}, rig.EventIDs(c.rx.Requests()))
	assert.Equal(t, []string{queued}, rig.EventIDs(moved.Requests()))
}

func TestANewURLOrEventListCancelsWhatIsQueuedUnderHintadata(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick-hintadata")
	for _, change := range []rig.JSON{{"url": c.rx.URL + "/new"}, {"events": []string{"order.*"}}} {
		event := c.postpone()
		c.change(change)
		c.AwaitDelivery(event, "cancelled", rig.JSON{"last_error_code": "subscription_changed", "next_attempt_at": nil})
		c.deliver()
	}
}

func TestSendingTheSameURLAndEventsAgainCancelsNothing(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick-hintadata")
	event := c.postpone()
	c.change(rig.JSON{"url": c.rx.URL, "events": []string{rig.EventType}, "description": "ours"})
	assert.Equal(t, 1, c.recovered(rig.JSON{"statuses": []string{"pending"}}))
	c.AwaitDelivery(event, "delivered")
}

func TestRemovalCancelsWhatIsQueuedButCannotRecallWhatIsInFlight(t *testing.T) {
	t.Parallel()
	c := shared(t, "patient")
	inFlight, queued, open := c.queueBehindGate()
	c.Delete(c.hook.Path).Expect(http.StatusOK)
	c.AwaitDelivery(queued, "cancelled", rig.JSON{"attempts": 0, "last_error_code": "subscription_removed"})
	open()
	c.AwaitDelivery(inFlight, "delivered")

	for _, answer := range []rig.Answer{c.Get(c.hook.Path), c.Get(c.hook.Path + "/health"), c.Delete(c.hook.Path), c.sendTest()} {
		answer.Problem(404, "not_found")
	}
	assert.Len(t, c.Deliveries("subscription_id="+c.hook.ID), 2)
	assert.Len(t, c.rx.Requests(), 1)
}

func TestARaisedMaxConcurrencyAppliesToWhatIsQueued(t *testing.T) {
	t.Parallel()
	c := shared(t, "patient")
	_, _, open := c.queueBehindGate()
	c.PublishMany(4)
	c.change(rig.JSON{"max_concurrency": 3})
	c.AwaitTotals(rig.JSON{"sending": 3, "pending": 3})
	open()
	c.AwaitTotals(rig.JSON{"delivered": 6})
}
