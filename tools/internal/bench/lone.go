package bench

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

const (
	// loneInterval is long enough that no two events share a batch. It is not a round number,
	// so that the events do not keep step with the services' polls.
	loneInterval = 1130 * time.Millisecond
	// loneDurations is the time spent on events, as a multiple of Duration: 36 events at 10s.
	loneDurations = 4
)

// The counters in an activity.
const (
	postgresRoundTrips = iota
	redisRoundTrips
	commits
	counterKinds
)

var counterNames = [counterKinds]string{"round trips to Postgres", "round trips to Redis", "commits that wrote"}

// activity is a reading of the counters and of the clock, or the difference of two readings.
type activity struct {
	counters [counterKinds]int64
	elapsed  time.Duration
}

// addSpan adds what happened between two readings.
func (a *activity) addSpan(from, to activity) {
	for kind := range a.counters {
		a.counters[kind] += to.counters[kind] - from.counters[kind]
	}
	a.elapsed += to.elapsed - from.elapsed
}

// beyond returns a counter less what it would have reached in the same time at idle's rate.
func (a activity) beyond(idle activity, kind int) float64 {
	return float64(a.counters[kind]) - float64(idle.counters[kind])*a.elapsed.Seconds()/idle.elapsed.Seconds()
}

// activityMeter reads the activity of a Postrider whose stores are behind forwarders.
type activityMeter struct {
	*harness
	started time.Time
}

// read counts commits as transaction ids, which only a transaction that writes or notifies takes.
// A rolled-back write, a savepoint that writes and autovacuum's ANALYZE take one too.
func (m activityMeter) read(ctx context.Context) (activity, error) {
	a := activity{elapsed: time.Since(m.started)}
	a.counters[postgresRoundTrips] = m.deployment.toPostgres.roundTrips.Load()
	a.counters[redisRoundTrips] = m.deployment.toRedis.roundTrips.Load()
	err := m.postgres.QueryRowContext(ctx, `SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint`).Scan(&a.counters[commits])
	if err != nil {
		return activity{}, fmt.Errorf("read the next transaction id: %w", err)
	}
	return a, nil
}

// readAround reads the counters, runs work, and reads them again once the period has passed.
func (m activityMeter) readAround(ctx context.Context, period time.Duration, work func() error) (before, after activity, err error) {
	end := time.Now().Add(period)
	if before, err = m.read(ctx); err != nil {
		return before, after, err
	}
	if err := work(); err != nil {
		return before, after, err
	}
	if err := sleepUntil(ctx, end); err != nil {
		return before, after, err
	}
	after, err = m.read(ctx)
	return before, after, err
}

// measureLone reports the mean cost of an event that is published into an idle Postrider.
//
// "Until receipt" counts all that the services start before the receiver has the request, whether
// or not the delivery waits for it. "In total" runs until the next event is due. The idle rate is
// measured afterwards, for as long as the events took, and is subtracted from both.
func (h *harness) measureLone(ctx context.Context) ([]Figure, error) {
	meter := activityMeter{harness: h, started: time.Now()}
	events := int(loneDurations*h.Duration/loneInterval) + 1
	untilReceipt, total, err := meter.publishLoneEvents(ctx, events)
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(h.Progress, "  idling")
	before, after, err := meter.readAround(ctx, total.elapsed, func() error { return nil })
	if err != nil {
		return nil, err
	}
	var idle activity
	idle.addSpan(before, after)

	var figures []Figure
	for kind, name := range counterNames {
		figures = append(figures,
			Figure{Name: name + ", until receipt", Value: untilReceipt.beyond(idle, kind) / float64(events), Unit: "an event"},
			Figure{Name: name + ", in total", Value: total.beyond(idle, kind) / float64(events), Unit: "an event"},
			Figure{Name: name + ", when idle", Value: float64(idle.counters[kind]) / idle.elapsed.Seconds(), Unit: "a second"},
		)
	}
	return figures, nil
}

// publishLoneEvents returns the sums over that many events.
func (m activityMeter) publishLoneEvents(ctx context.Context, events int) (untilReceipt, total activity, err error) {
	c, err := m.subscribe(ctx, single)
	if err != nil {
		return activity{}, activity{}, err
	}
	type reading struct {
		activity
		err error
	}
	receipts := make(chan reading, 1)
	c.endpoint.Serve(func(r *http.Request, body []byte) int {
		// Read before answering, so that the recording of the outcome is left out.
		at, err := m.read(ctx)
		select {
		case receipts <- reading{at, err}:
		default: // a repeated delivery, which fails the measurement below
		}
		return c.tracker.receive(r, body)
	})

	fmt.Fprintf(m.Progress, "  %d events, %s apart\n", events, loneInterval)
	// Event 0 opens connections and fills caches, and is not counted.
	for n := 0; n <= events; n++ {
		var receipt reading
		before, after, err := m.readAround(ctx, loneInterval, func() error {
			if _, err := c.timeOne(ctx); err != nil {
				return err
			}
			receipt = <-receipts
			return receipt.err
		})
		if err != nil {
			return activity{}, activity{}, err
		}
		if c.tracker.read().repeated > 0 {
			return activity{}, activity{}, fmt.Errorf("event %d arrived twice, so its counts are not those of one delivery", n)
		}
		if n > 0 {
			untilReceipt.addSpan(before, receipt.activity)
			total.addSpan(before, after)
		}
	}
	return untilReceipt, total, nil
}
