// Package schedule owns what is in Redis: whose turn it is, what is due and
// what is in flight. It is only ever a hint. Postgres decides whether a delivery
// may be sent, and anything lost here is put back from there.
package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postrider-dev/postrider/internal/loop"
)

// pollInterval is how soon work that another replica scheduled is noticed.
const pollInterval = 800 * time.Millisecond

// Schedule is one dispatcher's handle on the shared schedule. Only one goroutine may call Claim and Wait.
type Schedule struct {
	now      func() time.Time
	update   script[int64]
	claim    script[[]any]
	check    script[[]string]
	wake     loop.Notifier
	caughtUp loop.Signal

	mu     sync.Mutex
	shards [shardCount]shard
}

type shard struct {
	keys []string
	// visitAt is when the shard is next worth a call.
	visitAt  time.Time
	releases []release
	// token stays the same until a call succeeds, so that a lost answer is given again.
	token int64
}

// New returns a Schedule over client.
func New(client redis.UniversalClient, now func() time.Time) *Schedule {
	s := &Schedule{
		now:    now,
		update: newScript(client, updateSource, (*redis.Cmd).Int64),
		claim:  newScript(client, claimSource, (*redis.Cmd).Slice),
		check:  newScript(client, checkSource, (*redis.Cmd).StringSlice),
		wake:   loop.NewNotifier(),
	}
	claimer := rand.Text()
	for i := range s.shards {
		s.shards[i].keys = shardKeys(i, claimer)
	}
	return s
}

// Wait returns when a Claim may find work. It reports false if ctx has ended.
func (s *Schedule) Wait(ctx context.Context) bool {
	now, wait := s.now(), pollInterval
	s.mu.Lock()
	for i := range s.shards {
		wait = min(wait, s.shards[i].visitAt.Sub(now))
	}
	s.mu.Unlock()
	if wait <= 0 {
		return ctx.Err() == nil
	}
	return s.wake.Wait(ctx, wait)
}

// expect notes that a shard has work at a time in Unix milliseconds, or never if that is negative.
func (s *Schedule) expect(shard int, readyAt int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := time.UnixMilli(readyAt); readyAt >= 0 && at.Before(s.shards[shard].visitAt) {
		s.shards[shard].visitAt = at
		s.wake.Notify()
	}
}

// eachShard calls the shards at once, since they may be on different servers.
func eachShard[Call any](calls map[int]Call, run func(shard int, call Call) error) error {
	var errs [shardCount]error
	var running sync.WaitGroup
	for shard, call := range calls {
		if len(calls) == 1 {
			return run(shard, call)
		}
		running.Go(func() { errs[shard] = run(shard, call) })
	}
	running.Wait()
	return cmp.Or(errs[:]...)
}

// millisecondsUp rounds up, so that nothing is offered before it is due.
func millisecondsUp(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }
