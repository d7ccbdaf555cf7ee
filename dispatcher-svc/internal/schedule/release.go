package schedule

import (
	"context"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

// Ending is how a lease was used.
type Ending int

// The endings.
const (
	// Unused drops the lease: its delivery is not pending, or has been scheduled anew.
	Unused Ending = iota
	// Returned puts the delivery back at the front of its queue.
	Returned
	// Answered means that the attempt ended in time, well or badly.
	Answered
	// TimedOut limits the subscription to one slot, until an attempt is answered.
	TimedOut
)

type release struct {
	queued delivery.Queued
	ending Ending
}

// Release frees the lease's slot. It rides on the next Claim, and so costs no call of its own.
func (s *Schedule) Release(lease Lease, ending Ending) { s.ReleaseWithin(lease, ending, 0) }

// ReleaseWithin is Release for a lease that may wait a while for that Claim.
func (s *Schedule) ReleaseWithin(lease Lease, ending Ending, within time.Duration) {
	at := s.now().Add(within)
	s.mu.Lock()
	defer s.mu.Unlock()
	shard := &s.shards[shardOf(lease.WorkspaceID)]
	shard.releases = append(shard.releases, release{lease.Queued, ending})
	if s.held[lease.SubscriptionID]--; s.held[lease.SubscriptionID] <= 0 {
		delete(s.held, lease.SubscriptionID)
	}
	s.visitBy(shard, at)
}

// Flush sends the releases that no Claim will carry. Call it after the last Claim.
func (s *Schedule) Flush(ctx context.Context) error {
	s.mu.Lock()
	for i := range s.shards {
		if shard := &s.shards[i]; len(shard.releases) > 0 {
			shard.visitAt = time.Time{} // a failed Claim leaves them for the next poll
		}
	}
	s.mu.Unlock()
	_, _, err := s.Claim(ctx, Load{})
	return err
}

func appendReleases(args []any, releases []release) []any {
	type group struct {
		workspaceID, subscriptionID string
		ending                      Ending
	}
	var order []group
	entries := map[group][]any{}
	for _, r := range releases {
		g := group{r.queued.WorkspaceID, r.queued.SubscriptionID, r.ending}
		if entries[g] == nil {
			order = append(order, g)
		}
		entries[g] = append(entries[g], entry(r.queued))
	}
	args = append(args, len(order))
	for _, g := range order {
		answer := [...]string{Answered: "answered", TimedOut: "timeout"}[g.ending]
		args = append(append(args, g.workspaceID, g.subscriptionID, answer, g.ending == Returned, len(entries[g])), entries[g]...)
	}
	return args
}
