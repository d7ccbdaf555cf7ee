package worker

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/ledger"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
)

// job is a ticket with everything needed to act on it.
type job struct {
	schedule.Ticket
	to    *destination.Destination
	event *delivery.Event
	// preparedAt is from before the subscription was read, so that no stall can make stale settings look fresh.
	preparedAt time.Time
}

func (j job) candidate() ledger.Candidate {
	return ledger.Candidate{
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

// start sends what it can of the tickets. Every ticket is released sooner or later, whatever fails.
func (w *Worker) start(ctx context.Context, wave *wave, tickets []schedule.Ticket) error {
	jobs, err := w.prepare(ctx, tickets)
	if err != nil {
		for _, ticket := range tickets {
			w.Schedule.Release(ticket, schedule.Returned)
		}
		return err
	}

	var sendable, refused []job
	var candidates []ledger.Candidate
	for _, j := range jobs {
		if j.sendable() {
			sendable, candidates = append(sendable, j), append(candidates, j.candidate())
		} else {
			refused = append(refused, j)
		}
	}
	if len(sendable) > 0 {
		c := newClaim(false, wave)
		var claimed []ledger.Claimed
		if claimed, err = w.Ledger.Claim(ctx, c.id, w.Now(), candidates); err != nil {
			w.giveBack(c, sendable...)
		} else {
			refused = append(refused, w.launch(ctx, c, sendable, claimed)...)
		}
	}
	return errors.Join(err, w.sortOut(ctx, refused))
}

func (w *Worker) prepare(ctx context.Context, tickets []schedule.Ticket) ([]job, error) {
	preparedAt := w.Now()
	subscriptionIDs, eventKeys := make([]string, len(tickets)), make([]int64, len(tickets))
	for i, ticket := range tickets {
		subscriptionIDs[i], eventKeys[i] = ticket.SubscriptionID, ticket.EventKey
	}
	events, err := w.Payloads.Events(ctx, eventKeys)
	if err != nil {
		return nil, err
	}
	destinations, err := w.Destinations.Current(ctx, subscriptionIDs...)
	if err != nil {
		return nil, err
	}
	jobs := make([]job, len(tickets))
	for i, ticket := range tickets {
		jobs[i] = job{Ticket: ticket, to: destinations[ticket.SubscriptionID], event: events[ticket.EventKey], preparedAt: preparedAt}
	}
	return jobs, nil
}

// launch starts the claimed jobs in order, and returns the others.
func (w *Worker) launch(ctx context.Context, c claim, jobs []job, claimed []ledger.Claimed) (refused []job) {
	byKey := make(map[int64]ledger.Claimed, len(claimed))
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
		delete(byKey, j.Key) // two tickets for one delivery make one attempt
		if j.OnHold && !c.probe {
			staleHolds = append(staleHolds, schedule.Add(j.WorkspaceID, j.to).Holding(time.Time{}))
		}
		w.pool.take(j.Ticket)
		c.wave.add()
		w.inFlight.Go(func() {
			defer c.wave.done()
			w.attempt(ctx, c, j, row)
		})
	}
	_ = w.Schedule.Apply(ctx, staleHolds...) // on failure, the next ticket tries again
	return refused
}
