// Package repair keeps the schedule and the queue true to Postgres and to the
// subscriptions: it refills, finds what Redis lost, applies changes to what is
// queued, and settles what a dead dispatcher left behind.
package repair

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/ledger"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/internal/loop"
)

// refillGroup bounds the rows that one refill reads, at this many times schedule.RefillSize.
const refillGroup = 50

// Refiller copies the front of subscriptions' queues from Postgres to the schedule.
type Refiller struct {
	ledger       ledger.Ledger
	destinations *destination.Cache
	schedule     *schedule.Schedule
	log          *zap.Logger
	bell         loop.Bell

	mu     sync.Mutex
	wanted map[string]schedule.Shortage
}

// NewRefiller returns a Refiller with nothing to do.
func NewRefiller(l ledger.Ledger, destinations *destination.Cache, s *schedule.Schedule, log *zap.Logger) *Refiller {
	return &Refiller{ledger: l, destinations: destinations, schedule: s, log: log, bell: loop.NewBell(), wanted: map[string]schedule.Shortage{}}
}

// Request has Run refill the subscriptions soon. It never blocks.
func (r *Refiller) Request(shortages ...schedule.Shortage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, shortage := range shortages {
		r.wanted[shortage.SubscriptionID] = shortage
		r.bell.Ring()
	}
}

// Run serves requests until ctx ends.
func (r *Refiller) Run(ctx context.Context) error {
	for r.bell.Wait(ctx, time.Minute) {
		r.mu.Lock()
		shortages := slices.Collect(maps.Values(r.wanted))
		clear(r.wanted)
		r.mu.Unlock()

		loop.Persist(ctx, r.log, "refill the schedule", func(ctx context.Context) error {
			_, err := r.Refill(ctx, shortages)
			return err
		})

		// The schedule goes on reporting a shortage until the refill has landed.
		r.mu.Lock()
		for _, shortage := range shortages {
			if shortage.Reported() && r.wanted[shortage.SubscriptionID] == shortage {
				delete(r.wanted, shortage.SubscriptionID)
			}
		}
		r.mu.Unlock()
	}
	return nil
}

// Refill acts at once, and reports how many subscriptions it scheduled. Those
// that are paused or lapsed stay off the schedule.
func (r *Refiller) Refill(ctx context.Context, shortages []schedule.Shortage) (scheduled int, err error) {
	if len(shortages) == 0 {
		return 0, nil
	}
	destinations, err := r.destinations.Current(ctx, subscriptionIDs(shortages)...)
	if err != nil {
		return 0, err
	}
	var flowing []schedule.Shortage
	var waiting []schedule.Update
	for _, shortage := range shortages {
		if to := destinations[shortage.SubscriptionID]; to.Waiting() {
			waiting = append(waiting, schedule.Clear(shortage.WorkspaceID, to))
		} else {
			flowing = append(flowing, shortage)
		}
	}
	for group := range slices.Chunk(flowing, refillGroup) {
		if err := r.fill(ctx, group, destinations); err != nil {
			return 0, err
		}
	}
	return len(flowing), r.schedule.Apply(ctx, waiting...)
}

func (r *Refiller) fill(ctx context.Context, shortages []schedule.Shortage, destinations map[string]*destination.Destination) error {
	ids := subscriptionIDs(shortages)
	health, err := r.ledger.Health(ctx, ids...)
	if err != nil {
		return err
	}
	earliest, err := r.ledger.Earliest(ctx, ids, schedule.RefillSize)
	if err != nil {
		return err
	}
	updates := make([]schedule.Update, len(shortages))
	for i, shortage := range shortages {
		to := destinations[shortage.SubscriptionID]
		updates[i] = schedule.Refill(shortage, to, earliest[to.SubscriptionID]).Holding(health[to.SubscriptionID].In(to.Epoch).CooldownUntil)
	}
	return r.schedule.Apply(ctx, updates...)
}

func subscriptionIDs(shortages []schedule.Shortage) []string {
	ids := make([]string, len(shortages))
	for i, shortage := range shortages {
		ids[i] = shortage.SubscriptionID
	}
	return ids
}
