//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// largestOrderedBatch is the most events in a batch that cannot be overtaken by the next.
const largestOrderedBatch = 256

// gapCustomer is a workspace with one subscription, and the ids of the events that it has published, in order.
type gapCustomer struct {
	*rig.Workspace
	s         *gapSystem
	operator  rig.Client
	rx        *rig.Receiver
	hook      rig.Webhook
	published []string
}

// payloadOf returns data that no decoder and encoder would leave as it is.
func payloadOf(id string) string {
	return `{"z": 1.50,  "big":12345678901234567890, "text":"\u00e9<é>", "id":"` + id + `"}`
}

// enrol returns once a first event has been delivered and acknowledged, so that the next takes the short path.
func (s *gapSystem) enrol(profile string, subscription ...rig.JSON) *gapCustomer {
	s.t.Helper()
	pr := s.Attach(s.t, 0)
	c := &gapCustomer{Workspace: pr.Workspace(rig.JSON{"profile": profile}), s: s, operator: pr.Operator, rx: pr.Receiver()}
	c.hook = c.Subscribe(c.rx.URL, subscription...)
	c.AwaitDelivery(c.publish(1)[0], "delivered")
	s.awaitCount(0, unacknowledged)
	return c
}

// nextEvent returns the id and the body of an event that the caller is to publish.
func (c *gapCustomer) nextEvent() (id, body string) {
	id = fmt.Sprint("e", len(c.published))
	c.published = append(c.published, id)
	return id, c.Event(payloadOf(id), rig.JSON{"id": id})
}

func (c *gapCustomer) publish(count int) (ids []string) {
	c.s.t.Helper()
	ids, bodies := make([]string, count), make([]string, count)
	for i := range count {
		ids[i], bodies[i] = c.nextEvent()
	}
	for batch := range slices.Chunk(bodies, largestOrderedBatch) {
		c.operator.Post("/v1/events/batch", rig.Batch(batch...)).Expect(http.StatusAccepted)
	}
	return ids
}

// arrivals counts the requests for each event, and checks the payload and the signature of each.
func (c *gapCustomer) arrivals(others ...*rig.Receiver) map[string]int {
	c.s.t.Helper()
	arrivals := map[string]int{}
	for _, rx := range append(others, c.rx) {
		for _, request := range rx.Requests() {
			arrivals[request.EventID()]++
			assert.Equal(c.s.t, payloadOf(request.EventID()), request.Get("data").Raw)
			assert.NoError(c.s.t, request.Verify(c.hook.Secret))
		}
	}
	return arrivals
}

// settle waits until nothing is left to do, checks that each event is counted once, and returns the deliveries by event.
func (c *gapCustomer) settle() map[string]gjson.Result {
	t := c.s.t
	t.Helper()
	// A row that is still in the outbox could yet be sent or counted again.
	c.s.awaitCount(0, unacknowledged)
	c.s.awaitCount(0, `dispatcher.deliveries WHERE status IN ('pending', 'sending')`)
	c.s.awaitCount(0, `dispatcher.outbox WHERE topic = 'counts'`)
	deliveries := fleet.AwaitSettled(t, c.Workspace, c.ID, c.published)
	assert.Len(t, deliveries, len(c.published))
	c.Await("/v1/webhook-usage", rig.JSON{"events_today": len(c.published)})
	awaitEmptyRedis(t, c.s.redisClient)
	return deliveries
}

// settleOnce is settle for a fault that may cost neither a request nor an attempt.
func (c *gapCustomer) settleOnce(others ...*rig.Receiver) map[string]gjson.Result {
	c.s.t.Helper()
	deliveries, arrivals := c.settle(), c.arrivals(others...)
	for id, delivery := range deliveries {
		rig.Has(c.s.t, delivery, rig.JSON{"status": "delivered", "attempts": 1})
		assert.Equal(c.s.t, 1, arrivals[id], "requests for %s", id)
	}
	return deliveries
}
