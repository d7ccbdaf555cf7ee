package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postrider-dev/postrider/internal/loop"
)

const (
	// maxBacklogBytes holds publishers back once this much is on its way: 20,000 deliveries
	// of 1 KiB. Publishing can outrun delivery, and a run would then take long to drain.
	maxBacklogBytes = 20_000 << 10
	// verifyEvery is the share of events whose signatures are checked.
	verifyEvery = 64
	drainPoll   = 10 * time.Millisecond
)

// tally numbers the events, and counts each delivery once, when the receiver has it.
type tally struct {
	// verifiers has one for each subscription, or is nil where nothing is signed.
	verifiers     []*standardwebhooks.Webhook
	subscriptions int
	maxBacklog    int
	// room is given when the backlog has fallen by a quarter, so that publishers go on together as they began.
	room loop.Signal

	mu      sync.Mutex
	arrived []bool // by event number, then by subscription
	counts  counts
}

type counts struct {
	expected, received, repeated, verified int
	lastArrival                            time.Time
	// err is the first request that was not a sound delivery.
	err error
}

func newTally(w work, verifiers []*standardwebhooks.Webhook) *tally {
	return &tally{verifiers: verifiers, subscriptions: w.subscriptions, maxBacklog: maxBacklogBytes / w.eventBytes}
}

// subscriptionPath is where the receiver takes the deliveries of a subscription.
func subscriptionPath(subscription int) string { return "/" + strconv.Itoa(subscription) }

// awaitRoom returns at once unless the backlog is full.
func (t *tally) awaitRoom(ctx context.Context) error {
	for ctx.Err() == nil {
		room := t.room.Next()
		if c := t.read(); c.expected-c.received < t.maxBacklog {
			return nil
		}
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// expect returns the first number of that many new events.
func (t *tally) expect(events int) (first int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first = len(t.arrived) / t.subscriptions
	t.arrived = append(t.arrived, make([]bool, events*t.subscriptions)...)
	t.counts.expected = len(t.arrived)
	return first
}

// receive is the receiver's handler.
func (t *tally) receive(r *http.Request, body []byte) int {
	err := t.record(r, body)
	if err == nil {
		return http.StatusNoContent
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts.err == nil {
		t.counts.err = err
	}
	return http.StatusBadRequest
}

func (t *tally) record(r *http.Request, body []byte) error {
	subscription, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
	number, numbered := numberIn(body)
	if err != nil || subscription < 0 || subscription >= t.subscriptions || !numbered {
		return errors.New("the receiver got a request that is not one of the benchmark's deliveries")
	}
	sampled := t.verifiers != nil && number%verifyEvery == 0
	if sampled {
		if err := t.verifiers[subscription].Verify(body, r.Header); err != nil {
			return fmt.Errorf("the signature of event %d: %w", number, err)
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if number < 0 || number >= len(t.arrived)/t.subscriptions {
		return fmt.Errorf("event %d arrived but was never published", number)
	}
	arrived := &t.arrived[number*t.subscriptions+subscription]
	if *arrived {
		t.counts.repeated++
		return nil
	}
	*arrived = true
	t.counts.received++
	t.counts.lastArrival = time.Now()
	if sampled {
		t.counts.verified++
	}
	if t.counts.expected-t.counts.received == t.maxBacklog*3/4 {
		t.room.Broadcast()
	}
	return nil
}

func (t *tally) read() counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts
}

// drain waits for every expected delivery, and fails when none arrives for as long as patience.
func (t *tally) drain(ctx context.Context, patience time.Duration) (counts, error) {
	for started := time.Now(); ; {
		c := t.read()
		if c.err != nil || c.received == c.expected {
			return c, c.err
		}
		if min(time.Since(started), time.Since(c.lastArrival)) >= patience {
			return c, fmt.Errorf("%d of %d deliveries are missing, and none arrived for %s", c.expected-c.received, c.expected, patience)
		}
		if !loop.Sleep(ctx, drainPoll) {
			return c, ctx.Err()
		}
	}
}
