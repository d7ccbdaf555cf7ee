//go:build linux

package upgrade

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

const (
	// bulkSize is over the 256 matches from which a batch takes the bulk topic of the outbox.
	bulkSize = 300
	// occurredAt is the same for every event, so that a whole request body follows from the event's id.
	occurredAt = "2026-03-01T11:00:00.25Z"

	// The end of an event's id tells the receiver how to answer its first request.
	failsOnce = "-fails-once"
	dropsOnce = "-drops-once"
	hangsOnce = "-hangs-once"
)

// request is one that a receiver got.
type request struct {
	at time.Time
	// sender is the dispatcher's process id, or 0 if it is not known.
	sender int32
}

// customer is a workspace with one receiver, which checks the bytes and the signature of every request.
type customer struct {
	*rig.Workspace
	t        *testing.T
	name     string
	operator rig.Client
	endpoint *receiver.Receiver
	hook     rig.Webhook

	mu sync.Mutex
	// secrets must each have signed every request.
	secrets      []string
	acknowledged []string
	requests     map[string][]request
}

// newCustomer has a receiver, but no subscription yet.
func newCustomer(t *testing.T, pr *rig.Rig, name, profile string) *customer {
	t.Helper()
	endpoint, err := receiver.Listen()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, endpoint.Close()) })
	return &customer{
		Workspace: pr.Workspace(rig.JSON{"name": name, "profile": profile}),
		t:         t, name: name, operator: pr.Operator, endpoint: endpoint, requests: map[string][]request{},
	}
}

// subscribe registers the receiver, but does not start it.
func (c *customer) subscribe(fields ...rig.JSON) *customer {
	c.t.Helper()
	c.hook = c.Subscribe(c.endpoint.URL, fields...)
	c.expectSecret(c.hook.Secret)
	return c
}

// serve starts the receiver.
func (c *customer) serve() *customer {
	c.endpoint.Serve(func(r *http.Request, body []byte) int { return c.receive(r, body, 0) })
	return c
}

func (c *customer) expectSecret(secret string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secrets = append(c.secrets, secret)
}

func (c *customer) receive(r *http.Request, body []byte, sender int32) int {
	got := rig.Request{Header: r.Header, Body: string(body)}
	id := got.EventID()
	c.mu.Lock()
	c.requests[id] = append(c.requests[id], request{time.Now(), sender})
	first, secrets := len(c.requests[id]) == 1, c.secrets
	c.mu.Unlock()

	if want := fmt.Sprintf(`{"type":%q,"timestamp":%q,"data":%s}`, rig.EventType, occurredAt, c.data(id)); got.Body != want {
		c.t.Errorf("%s: %s came as\n%.300s\nand not as\n%.300s", c.name, id, got.Body, want)
	}
	for _, secret := range secrets {
		assert.NoError(c.t, got.Verify(secret), "%s: the signature of %s", c.name, id)
	}

	switch {
	case first && strings.HasSuffix(id, failsOnce):
		return http.StatusInternalServerError
	case first && strings.HasSuffix(id, hangsOnce):
		rig.Hang(nil, r)
	case first && strings.HasSuffix(id, dropsOnce):
		rig.Drop(nil, r)
	}
	return http.StatusNoContent
}

// data differs for every event, and would change if anything decoded and encoded it.
// A few are large, since Postgres stores those in another way.
func (c *customer) data(id string) string {
	repeats := []int{0, 1, 16}[crc32.ChecksumIEEE([]byte(id))%3]
	if crc32.ChecksumIEEE([]byte(id))%97 == 0 || strings.HasPrefix(id, "large") {
		repeats = 1200
	}
	padding := strings.Repeat(fmt.Sprintf("%x", sha256.Sum256([]byte(id))), repeats)
	return fmt.Sprintf(`{ "of":%q,  "id":%q, "n":1.50e2, "n":12345678901234567890, "text":"é \u00e9 <&> \/", "padding":%q }`, c.name, id, padding)
}

func (c *customer) event(id string, fields ...rig.JSON) string {
	return c.Event(c.data(id), append(fields, rig.JSON{"id": id, "occurred_at": occurredAt})...)
}

// batch returns the body that publishes size new events, and their ids.
func (c *customer) batch(size int, newID func() string) (body string, ids []string) {
	var events []string
	for range size {
		id := newID()
		ids, events = append(ids, id), append(events, c.event(id))
	}
	return rig.Batch(events...), ids
}

func (c *customer) publish(id string, fields ...rig.JSON) string {
	c.t.Helper()
	c.operator.Post("/v1/events", c.event(id, fields...)).Expect(http.StatusAccepted)
	c.acknowledge(id)
	return id
}

func (c *customer) publishBulk() {
	c.t.Helper()
	body, ids := c.batch(bulkSize, func() string { return rig.Unique("bulk") })
	c.operator.Post("/v1/events/batch", body).Expect(http.StatusAccepted)
	c.acknowledge(ids...)
}

func (c *customer) acknowledge(ids ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acknowledged = append(c.acknowledged, ids...)
}

func (c *customer) acknowledgedIDs() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.acknowledged)
}

func (c *customer) requestsFor(id string) []request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests[id])
}

// awaitRequests waits for at least one request for each event.
func (c *customer) awaitRequests(ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		rig.Await(c.t, func() error {
			if len(c.requestsFor(id)) == 0 {
				return fmt.Errorf("%s: %s has not arrived", c.name, id)
			}
			return nil
		})
	}
}

// checkData checks a single delivery's record.
func (c *customer) checkData(delivery gjson.Result) {
	c.t.Helper()
	if delivery.Get("data").Raw != c.data(delivery.Get("event_id").String()) {
		c.t.Errorf("%s: a delivery lacks its event's data: %.1500s", c.name, delivery.Raw)
	}
}

// crash is a kill -9 of a dispatcher.
type crash struct {
	at  time.Time
	pid int32
}

// interrupted tells whether the dispatcher may have died between sending a request and recording its outcome.
func (k crash) interrupted(r request) bool {
	return (r.sender == 0 || r.sender == k.pid) && r.at.Sub(k.at).Abs() < fleet.UnrecordedFor
}

// kill ends a dispatcher as a crash does.
func kill(t *testing.T, dispatcher *fleet.Replica) crash {
	t.Helper()
	k := crash{time.Now(), dispatcher.PID()}
	require.NoError(t, dispatcher.Kill())
	return k
}

// checkAllArrived waits until the metrics equal the deliveries and none is unfinished. Every event
// but the cancelled ones must then be delivered, and repeated only if the crash interrupted it.
func (c *customer) checkAllArrived(k crash, cancelled ...string) {
	t := c.t
	t.Helper()
	deliveries := fleet.AwaitSettled(t, c.Workspace, c.name, c.acknowledgedIDs())
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.requests {
		assert.True(t, deliveries[id].Exists(), "%s: %s arrived, and has no delivery", c.name, id)
	}
	repeated := 0
	for id, delivery := range deliveries {
		requests, about := c.requests[id], c.name+": "+delivery.Raw
		status, needed := "delivered", 1
		if slices.Contains(cancelled, id) {
			status = "cancelled" // its first request failed, and no other may follow
		} else if strings.HasSuffix(id, failsOnce) || strings.HasSuffix(id, dropsOnce) || strings.HasSuffix(id, hangsOnce) {
			needed++
		}
		assert.Equal(t, status, delivery.Get("status").String(), about)
		assert.LessOrEqual(t, len(requests), int(delivery.Get("attempts").Int()), "a request was not counted as an attempt; %s", about)
		if len(requests) == needed+1 && k.interrupted(requests[needed-1]) {
			repeated++
			continue
		}
		assert.Len(t, requests, needed, "the number of requests; %s", about)
	}
	t.Logf("%s: %v, %d repeated", c.name, fleet.ByStatus(deliveries), repeated)
}
