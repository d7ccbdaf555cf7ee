package schedule

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

// claimSize bounds the leases of one Claim, and so the wait of whoever's turn is next.
const claimSize = 512

// Lease is a lease on one of a subscription's slots, for one delivery. Its DueAt is not set.
type Lease struct {
	delivery.Queued
	// Position is that of the subscription whose limits let the lease through.
	Position int64
	// OnHold marks the one lease that a subscription gets after a hold.
	OnHold bool
	// Slow marks a subscription whose last attempt timed out.
	Slow bool
}

// RefillRequest is a subscription with pending deliveries that the schedule lacks.
type RefillRequest struct {
	WorkspaceID    string `db:"workspace_id"`
	SubscriptionID string `db:"subscription_id"`
	moreSeen       string
}

// Reported tells a request that Claim returned from one that was found some other way.
func (s RefillRequest) Reported() bool { return s.moreSeen != "" }

// Load is how a dispatcher's sending slots are being used.
type Load struct {
	Slots, Used, UsedSlow int
	// UsedBy may leave out the workspaces that use only a few.
	UsedBy map[string]int
}

// Claim frees the released leases and leases what can start now. When some
// shards fail it returns the others' leases along with the error.
func (s *Schedule) Claim(ctx context.Context, load Load) (leases []Lease, refills []RefillRequest, err error) {
	// A caller of AwaitRoom who comes later may have added what this claim does not see.
	now, awaited := s.now(), s.caughtUp.Awaited()
	visits := s.beginVisits(now)
	budget := 0
	if load.Used < load.Slots && len(visits) > 0 {
		budget = max(1, min(claimSize, load.Slots-load.Used)/len(visits))
	}

	var answers [shardCount]string
	err = eachShard(visits, func(shard int, v visit) error {
		args := appendReleases(appendLoad([]any{now.UnixMilli(), lowWater, v.token, budget}, load, shard), v.releases)
		reply, err := s.claim(ctx, s.shards[shard].keys, args)
		s.endVisit(shard, v, err)
		if err != nil {
			return fmt.Errorf("claim from the schedule: %w", err)
		}
		if budget > 0 { // otherwise the next release is the time to come back
			s.expect(shard, reply[0].(int64))
		}
		answers[shard] = reply[1].(string)
		return nil
	})

	behind := err != nil || load.Used >= load.Slots
	for _, answer := range answers {
		before := len(leases)
		for line := range strings.Lines(answer) {
			if words := strings.Fields(line); words[0] == "refill" {
				refills = append(refills, RefillRequest{WorkspaceID: words[1], SubscriptionID: words[2], moreSeen: words[3]})
			} else {
				leases = appendLeases(leases, words)
			}
		}
		behind = behind || budget > 0 && len(leases)-before >= budget
	}
	if awaited && !behind {
		s.caughtUp.Broadcast()
	}
	return leases, refills, err
}

// AwaitRoom returns once a Claim has taken all that could start, or after a while.
// Turns alone cannot protect others from a job that spans a thousand workspaces,
// so such a job enters the schedule no faster than it leaves.
func (s *Schedule) AwaitRoom(ctx context.Context, atMost time.Duration) {
	caughtUp := s.caughtUp.Next()
	s.wake.Notify()
	select {
	case <-caughtUp:
	case <-time.After(atMost):
	case <-ctx.Done():
	}
}

type visit struct {
	token    int64
	releases []release
}

func (s *Schedule) beginVisits(now time.Time) map[int]visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	visits := map[int]visit{}
	for i := range s.shards {
		// The second test catches a clock that was set back.
		if shard := &s.shards[i]; !shard.visitAt.After(now) || shard.visitAt.Sub(now) > pollInterval {
			visits[i] = visit{token: shard.token, releases: shard.releases}
			shard.releases, shard.visitAt = nil, now.Truncate(pollInterval).Add(pollInterval)
		}
	}
	return visits
}

func (s *Schedule) endVisit(shard int, v visit, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.shards[shard].releases = append(v.releases, s.shards[shard].releases...)
		return
	}
	s.shards[shard].token++
}

func appendLoad(args []any, load Load, shard int) []any {
	args = append(args, load.Slots, load.Used, load.UsedSlow, 0)
	countAt := len(args) - 1
	for workspaceID, used := range load.UsedBy {
		if shardOf(workspaceID) == shard {
			args = append(args, workspaceID, used)
		}
	}
	args[countAt] = (len(args) - countAt - 1) / 2
	return args
}

func appendLeases(leases []Lease, words []string) []Lease {
	lease := Lease{OnHold: words[4] == "1", Slow: words[5] == "1"}
	// Cloned, or a lease's ids would keep the whole answer in memory.
	lease.WorkspaceID, lease.SubscriptionID = strings.Clone(words[1]), strings.Clone(words[2])
	lease.Position, _ = strconv.ParseInt(words[3], 10, 64) // zero counts as out of date
	for _, text := range words[6:] {
		if parseEntry(text, &lease.Queued) == nil { // anything else is not ours, and lapses with its lease
			leases = append(leases, lease)
		}
	}
	return leases
}
