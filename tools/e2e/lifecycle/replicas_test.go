package lifecycle_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// streamSlots is a streaming subscription's max_concurrency, and so the most
// attempts that can have been claimed, and not yet have arrived, when a change is acknowledged.
const streamSlots = 4

// stream publishes steadily until stop is called, and returns once requests are arriving.
func (c customer) stream(t *testing.T) (stop func()) {
	c.change(rig.JSON{"max_concurrency": streamSlots})
	c.PublishMany(100)
	ctx, cancel := context.WithCancel(t.Context())
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for loop.Sleep(ctx, 20*time.Millisecond) {
			assert.Equal(t, http.StatusAccepted, c.TryPublish(`{}`).Status)
		}
	})
	stop = func() { cancel(); publisher.Wait() }
	t.Cleanup(stop)
	c.rx.Await(10)
	return stop
}

// unclaimed returns the events whose attempt is still to be claimed, having added one to be sure of some.
func (c customer) unclaimed() []string {
	return append(rig.Column(c.Deliveries("status=pending"), "event_id"), c.Publish(`{}`))
}

// awaitDrained goes by the final status, since a delivery that was claimed ahead can become pending again.
func (c customer) awaitDrained(t *testing.T) {
	t.Helper()
	c.Await("/v1/webhook-deliveries?status=pending", rig.JSON{"deliveries.#": 0})
	rig.Await(t, func() error {
		for _, delivery := range c.Deliveries("") {
			if status := delivery.Get("status").Str; status != "delivered" {
				return fmt.Errorf("%s is %s", delivery.Get("id"), status)
			}
		}
		return nil
	})
}

func TestWithTwoDispatchers(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Dispatchers: 2})

	pr.Run("no attempt claimed after a rotation is signed with the old secret", func(t *testing.T, pr *rig.PrivateRig) {
		c := newCustomer(pr.Rig, "quick-hintadata")
		rotation := c.prepare()
		stop := c.stream(t)
		c.activate(rotation).Expect(http.StatusOK)
		arrived := len(c.rx.Requests())
		unclaimed := c.unclaimed()
		c.AwaitDelivery(unclaimed[len(unclaimed)-1], "delivered")
		stop()
		c.awaitDrained(t)

		stragglers := 0
		for _, request := range c.rx.Requests()[arrived:] {
			if verifyHintadata(request, rotation.Get("secret").String()) != nil {
				stragglers++
				assert.NoError(t, verifyHintadata(request, c.hook.Secret))
				assert.NotContains(t, unclaimed, request.Get("id").String())
			}
		}
		assert.LessOrEqual(t, stragglers, streamSlots)
	})

	pr.Run("no attempt claimed after a change of URL goes to the old one", func(t *testing.T, pr *rig.PrivateRig) {
		c, moved := newCustomer(pr.Rig, "patient"), pr.Receiver()
		stop := c.stream(t)
		c.change(rig.JSON{"url": moved.URL})
		arrived := len(c.rx.Requests())
		unclaimed := c.unclaimed()
		c.AwaitDelivery(unclaimed[len(unclaimed)-1], "delivered")
		stop()
		c.awaitDrained(t)

		assert.LessOrEqual(t, len(c.rx.Requests())-arrived, streamSlots)
		assert.Subset(t, rig.EventIDs(moved.Requests()), unclaimed)
		for _, event := range rig.EventIDs(c.rx.Requests()) {
			assert.NotContains(t, unclaimed, event)
		}
	})

	pr.Run("no attempt is claimed between a pause and the resumption", func(t *testing.T, pr *rig.PrivateRig) {
		c := newCustomer(pr.Rig, "patient")
		stop := c.stream(t)
		// However late the pause comes, the gate keeps some of the batch unsent.
		gate, open := rig.Gate()
		c.rx.Script(append(slices.Repeat([]rig.Reply{rig.Status(200)}, 100), gate)...)
		c.PublishMany(150)
		c.change(rig.JSON{"enabled": false})
		arrived := len(c.rx.Requests())
		open()
		newCustomer(pr.Rig, "quick").deliver() // The dispatchers have got to later work.
		stop()
		assert.LessOrEqual(t, len(c.rx.Requests())-arrived, streamSlots)

		c.Await("/v1/webhook-deliveries?status=pending", rig.JSON{"deliveries.0.status": "pending"})
		waiting := rig.Column(c.Deliveries("status=pending"), "id")
		require.NotEmpty(t, waiting)
		resumedAt := pr.Clock.Now()
		c.change(rig.JSON{"enabled": true})
		c.awaitDrained(t)
		for _, delivery := range c.Deliveries("") {
			rig.Has(t, delivery, rig.JSON{"status": "delivered", "attempts": 1})
			if slices.Contains(waiting, delivery.Get("id").String()) {
				assert.True(t, firstAttempt(delivery, "started_at").After(resumedAt))
			}
		}
	})

	pr.Run("a rate limit spaces the attempts and spends none on waiting", func(t *testing.T, pr *rig.PrivateRig) {
		const events = 5
		ws := pr.Workspace()
		ws.Subscribe(pr.Receiver().URL, rig.JSON{"rate_limit": 1})
		publishedAt := pr.Clock.Now()
		for i, event := range ws.PublishMany(events) {
			delivery := ws.AwaitDelivery(event, "delivered", rig.JSON{"attempts": 1})
			earliest := publishedAt.Add(time.Duration(i)*time.Second - 10*time.Millisecond)
			assert.True(t, firstAttempt(delivery, "started_at").After(earliest), "attempt %d was early", i+1)
		}
	})

	pr.Run("each cooldown ends with exactly one probe, whose success reopens the flow", func(t *testing.T, pr *rig.PrivateRig) {
		const backlog = 20
		c := newCustomer(pr.Rig, "hintadata", rig.Status(400), rig.Status(503))
		c.fail()
		c.PublishMany(backlog)
		cooldownUntil := c.Await(c.hook.Path+"/health", rig.JSON{"pending": backlog}).Get("cooldown_until").Time()

		advanceTo(pr, cooldownUntil)
		health := c.Await(c.hook.Path+"/health", rig.JSON{"consecutive_failures": 2, "pending": backlog})
		assert.Len(t, c.rx.Requests(), 2)
		assert.WithinDuration(t, cooldownUntil.Add(5*time.Minute), health.Get("cooldown_until").Time(), time.Minute)

		gate, open := rig.Gate()
		c.rx.Script(gate)
		advanceTo(pr, health.Get("cooldown_until").Time())
		c.rx.Await(3)
		newCustomer(pr.Rig, "quick").deliver() // The dispatchers have got to later work.
		assert.Len(t, c.Deliveries("status=sending"), 1)
		assert.Len(t, c.rx.Requests(), 3)

		open()
		c.AwaitTotals(rig.JSON{"failed": 1, "delivered": backlog})
		assert.Len(t, c.rx.Requests(), 2+backlog)
		rig.Has(t, c.health(), rig.JSON{"consecutive_failures": 0, "cooldown_until": nil, "pending": 0, "oldest_pending_at": nil})
	})
}
