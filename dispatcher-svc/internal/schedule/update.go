package schedule

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

const (
	// RefillSize is how many deliveries a refill reads from Postgres.
	RefillSize = 1000
	// queueCapacity and lowWater keep a backlog of any size at a fixed cost in Redis.
	queueCapacity = 2 * RefillSize
	lowWater      = RefillSize / 4
	// longestHold makes a cooldown check with Postgres now and then, so a lost update heals.
	longestHold = 10 * time.Second
	// callArguments keeps one script from holding Redis for long.
	callArguments = 5000
)

// Update changes one subscription's part of the schedule. It always brings its limits up to date.
type Update struct {
	workspaceID string
	to          *delivery.Destination
	mode        string
	queued      []delivery.Queued
	moreSeen    string
	hold        *time.Time
}

// Add schedules deliveries that have become pending. With none, it only updates the limits.
// Here and in Refill, those that wait in a line are left out.
func Add(workspaceID string, to *delivery.Destination, queued ...delivery.Queued) Update {
	queued = slices.DeleteFunc(queued, delivery.Queued.InLine)
	slices.SortStableFunc(queued, func(a, b delivery.Queued) int { return a.DueAt.Compare(b.DueAt) })
	// One past the capacity is enough to show that Postgres has more.
	return Update{workspaceID: workspaceID, to: to, mode: "add", queued: queued[:min(len(queued), queueCapacity+1)]}
}

// AddAll returns one Add for each subscription among the deliveries.
func AddAll(queued []delivery.Queued, destinations map[string]*delivery.Destination) []Update {
	bySubscription := map[string][]delivery.Queued{}
	for _, q := range queued {
		bySubscription[q.SubscriptionID] = append(bySubscription[q.SubscriptionID], q)
	}
	updates := make([]Update, 0, len(bySubscription))
	for id, queued := range bySubscription {
		updates = append(updates, Add(queued[0].WorkspaceID, destinations[id], queued...))
	}
	return updates
}

// Refill schedules the subscription's earliest RefillSize pending deliveries, read in order after the request was seen.
func Refill(request RefillRequest, to *delivery.Destination, earliest []delivery.Queued) Update {
	earliest = slices.DeleteFunc(earliest, delivery.Queued.InLine)
	update := Update{workspaceID: request.WorkspaceID, to: to, mode: "all", queued: earliest, moreSeen: request.moreSeen}
	if len(earliest) >= RefillSize {
		update.mode = "first"
	}
	return update
}

// Clear takes all of the subscription's deliveries off the schedule.
func Clear(workspaceID string, to *delivery.Destination) Update {
	return Update{workspaceID: workspaceID, to: to, mode: "clear"}
}

// Erase removes all of a subscription's keys, whatever it has in flight.
func Erase(workspaceID, subscriptionID string) Update {
	return Update{workspaceID: workspaceID, to: &delivery.Destination{SubscriptionID: subscriptionID}, mode: "erase"}
}

// Holding also stops the subscription until a time, and then lets one delivery
// through at a time. The zero time lifts a hold.
func (u Update) Holding(until time.Time) Update {
	u.hold = &until
	return u
}

// Apply makes the updates, in order within a workspace.
func (s *Schedule) Apply(ctx context.Context, updates ...Update) error {
	byShard := map[int][]Update{}
	for _, update := range updates {
		if update.to.Pulled() && update.mode != "clear" {
			s.NotifyConsumers(update.to.SubscriptionID)
			continue
		}
		shard := shardOf(update.workspaceID)
		byShard[shard] = append(byShard[shard], update)
	}
	return eachShard(byShard, func(shard int, updates []Update) error {
		for len(updates) > 0 {
			now := s.now()
			args := []any{now.UnixMilli(), lowWater, queueCapacity}
			for ; len(updates) > 0 && len(args) < callArguments; updates = updates[1:] {
				args = updates[0].appendArguments(args, now)
			}
			readyAt, err := s.update(ctx, s.shards[shard].keys, args)
			if err != nil {
				return fmt.Errorf("update the schedule: %w", err)
			}
			s.expect(shard, readyAt)
		}
		return nil
	})
}

func (u Update) appendArguments(args []any, now time.Time) []any {
	var hold any = ""
	if u.hold != nil {
		hold = max(0, min(millisecondsUp(*u.hold), now.Add(longestHold).UnixMilli()))
	}
	args = append(appendLimits(append(args, u.workspaceID), u.to), hold, u.mode, u.moreSeen, len(u.queued))
	for _, q := range u.queued {
		args = append(args, millisecondsUp(q.DueAt), entry(q))
	}
	return args
}

func appendLimits(args []any, to *delivery.Destination) []any {
	return append(args, to.SubscriptionID, to.Position, max(1, to.MaxConcurrency), to.RateLimit, to.Lease().Milliseconds())
}
