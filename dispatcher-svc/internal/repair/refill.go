// Package repair keeps the schedule and the queue true to Postgres and to the
// subscriptions: it refills, finds what Redis lost, applies changes to what is
// queued, and settles what a dead dispatcher left behind.
package repair

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/loop"
)

const (
	// refillGroup bounds the rows that one refill reads, at this many times schedule.RefillSize.
	refillGroup = 50
	// refillTurn is how many of one workspace's subscriptions are refilled before other workspaces have had theirs.
	refillTurn = 16
)

// Refiller copies the front of subscriptions' queues from Postgres to the schedule.
type Refiller struct {
	store        store.Store
	destinations *destination.Cache
	schedule     *schedule.Schedule
	log          *zap.Logger
	wake         loop.Notifier

	mu     sync.Mutex
	wanted map[string]schedule.RefillRequest
}

// NewRefiller returns a Refiller with nothing to do.
func NewRefiller(db store.Store, destinations *destination.Cache, s *schedule.Schedule, log *zap.Logger) *Refiller {
	return &Refiller{store: db, destinations: destinations, schedule: s, log: log, wake: loop.NewNotifier(), wanted: map[string]schedule.RefillRequest{}}
}

// Request has Run refill the subscriptions soon. It never blocks.
func (r *Refiller) Request(refills ...schedule.RefillRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range refills {
		r.wanted[request.SubscriptionID] = request
		r.wake.Notify()
	}
}

// Run serves requests until ctx ends.
func (r *Refiller) Run(ctx context.Context) error {
	for r.wake.Wait(ctx, time.Minute) {
		refills := r.takeTurn()
		loop.Retry(ctx, r.log, "refill the schedule", func(ctx context.Context) error {
			_, err := r.Refill(ctx, refills)
			return err
		})

		// The schedule goes on reporting a request until the refill has landed.
		r.mu.Lock()
		for _, request := range refills {
			if request.Reported() && r.wanted[request.SubscriptionID] == request {
				delete(r.wanted, request.SubscriptionID)
			}
		}
		r.mu.Unlock()
	}
	return nil
}

// takeTurn takes some of each workspace's requests, and wakes Run again if it leaves any.
func (r *Refiller) takeTurn() (refills []schedule.RefillRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := map[string]int{}
	for id, request := range r.wanted {
		if taken[request.WorkspaceID]++; taken[request.WorkspaceID] <= refillTurn {
			refills = append(refills, request)
			delete(r.wanted, id)
		}
	}
	if len(r.wanted) > 0 {
		r.wake.Notify()
	}
	return refills
}

// Refill acts at once, and reports how many subscriptions it scheduled. Those
// that are paused or lapsed stay off the schedule, and so do those whose deliveries are being erased.
func (r *Refiller) Refill(ctx context.Context, refills []schedule.RefillRequest) (scheduled int, err error) {
	if len(refills) == 0 {
		return 0, nil
	}
	destinations, err := r.destinations.Current(ctx, subscriptionIDs(refills)...)
	if err != nil {
		return 0, err
	}
	var flowing []schedule.RefillRequest
	var waiting []schedule.Update
	for _, request := range refills {
		to := destinations[request.SubscriptionID]
		if to.Unknown() || delivery.Decide(to, delivery.Facts{Generation: to.Generation}, time.Time{}).Suspended() {
			waiting = append(waiting, schedule.Clear(request.WorkspaceID, to))
		} else {
			flowing = append(flowing, request)
		}
	}
	for group := range slices.Chunk(flowing, refillGroup) {
		if err := r.fill(ctx, group, destinations); err != nil {
			return 0, err
		}
	}
	return len(flowing), r.schedule.Apply(ctx, waiting...)
}

func (r *Refiller) fill(ctx context.Context, refills []schedule.RefillRequest, destinations map[string]*delivery.Destination) error {
	ids := subscriptionIDs(refills)
	health, err := r.store.Health(ctx, ids...)
	if err != nil {
		return err
	}
	earliest, err := r.store.Earliest(ctx, ids, schedule.RefillSize)
	if err != nil {
		return err
	}
	updates := make([]schedule.Update, len(refills))
	for i, request := range refills {
		to := destinations[request.SubscriptionID]
		updates[i] = schedule.Refill(request, to, earliest[to.SubscriptionID]).Holding(health[to.SubscriptionID].In(to.Epoch).CooldownUntil)
	}
	return r.schedule.Apply(ctx, updates...)
}

func subscriptionIDs(refills []schedule.RefillRequest) []string {
	ids := make([]string, len(refills))
	for i, request := range refills {
		ids[i] = request.SubscriptionID
	}
	return ids
}
