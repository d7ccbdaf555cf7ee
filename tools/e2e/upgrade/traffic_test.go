//go:build linux

package upgrade

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const (
	publishEvery = 50 * time.Millisecond
	readEvery    = 100 * time.Millisecond
)

// traffic publishes single events and reads deliveries, through both gateways, until it is stopped.
type traffic struct {
	*customer
	gateways []rig.Client
	senders  *senders
	stop     func()

	events, calls, reads atomic.Int64
	// The receiver does not answer the dispatcher whose process id is in stalled.
	stalled atomic.Int32
	// lastHanging is the event of the latest request that it did not answer.
	lastHanging atomic.Pointer[string]
}

func startTraffic(t *testing.T, f *fleet.Fleet) *traffic {
	t.Helper()
	tr := &traffic{
		customer: newCustomer(t, f.Attach(t, 0), "steady", "retrying").subscribe(),
		gateways: []rig.Client{f.Attach(t, 0).Operator, f.Attach(t, 1).Operator},
		senders:  &senders{dispatchers: f.Of(stack.Dispatcher)},
	}
	tr.endpoint.Serve(tr.answer)
	// The oldest delivery is the release's, whichever build reads it later.
	oldest := tr.AwaitDelivery(tr.publish("large"), "delivered").Get("id").String()

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	tr.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(tr.stop)
	repeat := func(every time.Duration, work func(gateway rig.Client)) {
		running.Go(func() {
			for n, tick := 0, time.Tick(every); ctx.Err() == nil; n++ {
				work(tr.gateways[n%2])
				<-tick
			}
		})
	}
	repeat(publishEvery, tr.publishSingle)
	repeat(readEvery, func(gateway rig.Client) { tr.read(gateway.WithKey(tr.Key()), oldest) })
	return tr
}

func (tr *traffic) answer(r *http.Request, body []byte) int {
	sender := tr.senders.of(r)
	status := tr.receive(r, body, sender)
	if sender != 0 && sender == tr.stalled.Load() {
		tr.lastHanging.Store(new(r.Header.Get("webhook-id")))
		rig.Hang(nil, r)
	}
	return status
}

func (tr *traffic) newID() string {
	n := tr.events.Add(1)
	if n%4 == 0 {
		return fmt.Sprint("e", n, failsOnce)
	}
	return fmt.Sprint("e", n)
}

// succeeded tolerates only the failures of a restart: no answer, or a 503.
func (tr *traffic) succeeded(answer rig.Answer, status int) bool {
	if answer.Status != 0 && answer.Status != http.StatusServiceUnavailable {
		assert.Equal(tr.t, status, answer.Status, answer)
	}
	return answer.Status == status && gjson.Valid(answer.Body)
}

func (tr *traffic) publishSingle(gateway rig.Client) {
	id := tr.newID()
	if tr.succeeded(gateway.Post("/v1/events", tr.event(id)), http.StatusAccepted) {
		tr.acknowledge(id)
	}
}

// deliverBatch publishes a batch for the bulk topic, and waits for its first attempts.
func (tr *traffic) deliverBatch() {
	tr.t.Helper()
	body, ids := tr.batch(bulkSize, tr.newID)
	rig.Await(tr.t, func() error {
		answer := tr.gateways[tr.calls.Add(1)%2].Post("/v1/events/batch", body)
		if !tr.succeeded(answer, http.StatusAccepted) {
			return errors.New(answer.String())
		}
		return nil
	})
	tr.acknowledge(ids...)
	tr.awaitRequests(ids...)
}

// read gets the oldest and the newest deliveries singly, and calls the services that publishing does not.
func (tr *traffic) read(client rig.Client, oldest string) {
	tr.succeeded(client.Get(tr.hook.Path), http.StatusOK)
	tr.succeeded(client.Get("/v1/webhook-metrics"), http.StatusOK)
	ids := []string{oldest}
	if list := client.Get("/v1/webhook-deliveries?limit=1"); tr.succeeded(list, http.StatusOK) {
		ids = append(ids, gjson.Get(list.Body, "deliveries.0.id").String())
	}
	for _, id := range ids {
		// Calls go to the dispatchers in turn, so two in a row reach both.
		for range 2 {
			if single := client.Get("/v1/webhook-deliveries/" + id); tr.succeeded(single, http.StatusOK) {
				tr.checkData(gjson.Parse(single.Body))
				tr.reads.Add(1)
			}
		}
	}
}

// retried tells whether one dispatcher has retried an attempt of the other.
func (tr *traffic) retried(first, second int32) bool {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, requests := range tr.requests {
		if len(requests) > 1 && requests[0].sender == first && requests[1].sender == second {
			return true
		}
	}
	return false
}
