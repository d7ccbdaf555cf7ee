package worker

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
)

// job is a lease with everything needed to act on it.
type job struct {
	schedule.Lease
	to    *destination.Destination
	event *delivery.Event
	// preparedAt is from before the subscription was read, so that no stall can make stale settings look fresh.
	preparedAt time.Time
}

func (j job) candidate() store.Candidate {
	return store.Candidate{
		Ref:        j.Ref,
		Generation: j.to.Generation,
		Epoch:      j.to.Epoch,
		LeaseUntil: j.preparedAt.Add(j.to.Lease()).Truncate(time.Microsecond),
		Source:     j.event.Source,
		Revision:   j.event.Revision,
	}
}

// sendable reports whether nothing known outside Postgres stands in the way.
func (j job) sendable() bool {
	return j.event != nil && !j.event.Expired(j.preparedAt) &&
		!j.to.Removed && !j.to.Waiting() && j.to.Unusable == nil && j.Position == j.to.Position
}

// claim is the right to send some deliveries, taken in one statement.
type claim struct {
	id          int64
	probe       bool
	outstanding *atomic.Int64
	wave        *wave
}

func newClaim(probe bool, wave *wave) claim {
	return claim{id: rand.Int64(), probe: probe, outstanding: new(atomic.Int64), wave: wave}
}

// start sends what it can of the leases. Every lease is released sooner or later, whatever fails.
func (w *Worker) start(ctx context.Context, wave *wave, leases []schedule.Lease) error {
	jobs, err := w.prepare(ctx, leases)
	if err != nil {
		for _, lease := range leases {
			w.Schedule.Release(lease, schedule.Returned)
		}
		return err
	}

	var sendable, refused []job
	var candidates []store.Candidate
	for _, j := range jobs {
		if j.sendable() {
			sendable, candidates = append(sendable, j), append(candidates, j.candidate())
		} else {
			refused = append(refused, j)
		}
	}
	if len(sendable) > 0 {
		c := newClaim(false, wave)
		var claimed []store.Claimed
		if claimed, err = w.Store.Claim(ctx, c.id, w.Now(), candidates); err != nil {
			w.giveBack(c, sendable...)
		} else {
			refused = append(refused, w.launch(ctx, c, sendable, claimed)...)
		}
	}
	return errors.Join(err, w.handleRejected(ctx, refused))
}

func (w *Worker) prepare(ctx context.Context, leases []schedule.Lease) ([]job, error) {
	preparedAt := w.Now()
	subscriptionIDs, eventKeys := make([]string, len(leases)), make([]int64, len(leases))
	for i, lease := range leases {
		subscriptionIDs[i], eventKeys[i] = lease.SubscriptionID, lease.EventKey
	}
	events, err := w.Payloads.Events(ctx, eventKeys)
	if err != nil {
		return nil, err
	}
	destinations, err := w.Destinations.Current(ctx, subscriptionIDs...)
	if err != nil {
		return nil, err
	}
	jobs := make([]job, len(leases))
	for i, lease := range leases {
		jobs[i] = job{Lease: lease, to: destinations[lease.SubscriptionID], event: events[lease.EventKey], preparedAt: preparedAt}
	}
	return jobs, nil
}

// launch starts the claimed jobs in order, and returns the others.
func (w *Worker) launch(ctx context.Context, c claim, jobs []job, claimed []store.Claimed) (refused []job) {
	byKey := make(map[int64]store.Claimed, len(claimed))
	for _, row := range claimed {
		byKey[row.Key] = row
	}
	c.outstanding.Store(int64(len(claimed)))

	var staleHolds []schedule.Update
	for _, j := range jobs {
		row, ok := byKey[j.Key]
		if !ok {
			refused = append(refused, j)
			continue
		}
		delete(byKey, j.Key) // two leases for one delivery make one attempt
		if j.OnHold && !c.probe {
			staleHolds = append(staleHolds, schedule.Add(j.WorkspaceID, j.to).Holding(time.Time{}))
		}
		w.pool.take(j.Lease)
		c.wave.add()
		w.inFlight.Go(func() {
			defer c.wave.done()
			w.attempt(ctx, c, j, row)
		})
	}
	_ = w.Schedule.Apply(ctx, staleHolds...) // on failure, the next lease tries again
	return refused
}
