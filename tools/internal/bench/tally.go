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
	"golang.org/x/sync/semaphore"
)

const (
	// maxBacklog holds publishers back once this many deliveries are on their
	// way. Publishing can outrun delivery, and a run would then take long to drain.
	maxBacklog = 20_000
	// verifyEvery is the share of events whose signatures are checked.
	verifyEvery = 64
	drainPoll   = 10 * time.Millisecond
)

// tally numbers the events, and counts each delivery once, when the receiver has it.
type tally struct {
	// verifiers has one for each subscription, or is nil where nothing is signed.
	verifiers     []*standardwebhooks.Webhook
	subscriptions int
	backlog       *semaphore.Weighted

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

func newTally(subscriptions int, verifiers []*standardwebhooks.Webhook) *tally {
	room := max(maxBacklog, subscriptions) // one event must fit
	return &tally{verifiers: verifiers, subscriptions: subscriptions, backlog: semaphore.NewWeighted(int64(room))}
}

// subscriptionPath is where the receiver takes the deliveries of a subscription.
func subscriptionPath(subscription int) string { return "/" + strconv.Itoa(subscription) }

// expect waits for room in the backlog, and returns the first number of that many new events.
func (t *tally) expect(ctx context.Context, events int) (first int, err error) {
	deliveries := events * t.subscriptions
	if err := t.backlog.Acquire(ctx, int64(deliveries)); err != nil {
		return 0, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	first = len(t.arrived) / t.subscriptions
	t.arrived = append(t.arrived, make([]bool, deliveries)...)
	t.counts.expected += deliveries
	return first, nil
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
	t.backlog.Release(1)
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
		select {
		case <-ctx.Done():
			return c, ctx.Err()
		case <-time.After(drainPoll):
		}
	}
}
