package publish

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/share"
	"github.com/postrider-dev/postrider/matcher-svc/internal/backlog"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	maxBatchEvents  = 500
	maxBatchBytes   = 4 << 20
	maxQueuedEvents = 100_000
	maxQueuedBytes  = 128 << 20
	// A call with more than these is a large one.
	maxSmallEvents = 16
	maxSmallBytes  = 64 << 10
)

// Deps are what a Batcher uses. It takes View over as its own.
type Deps struct {
	DB      *postgres.DB
	Outbox  *outbox.Server
	View    *view.View
	Backlog *backlog.Backlog
	Held    share.NoteFunc
	// Retention is how long events are kept.
	Retention time.Duration
	Now       func() time.Time
	Log       *zap.Logger
}

// Batcher commits concurrent publishes together. A batch is whatever arrived
// during the last commit, so a lone event waits for nothing and load makes batches larger.
type Batcher struct {
	Deps

	// viewLock guards View, but for its schemas. Unlike a sync.Mutex, it lets a caller give up.
	viewLock *semaphore.Weighted
	loaded   atomic.Bool
	// rulesWaiting is notified while the view has large rules left to index.
	rulesWaiting loop.Notifier
	// erasedWaiting is notified while it has subscriptions of erased workspaces left to drop.
	erasedWaiting loop.Notifier

	// Each queue commits batches of its own, so that a small call never waits for a large one or for a broadcast's many matches.
	small, broadcasts, large *queue
	ordinary                 ordinaryShares
	// throttle slows the large queue while the other two are delayed.
	throttle share.Throttle
}

// NewBatcher returns a batcher that is yet to Run.
func NewBatcher(deps Deps) *Batcher {
	capacity, batchLimit := load{maxQueuedEvents, maxQueuedBytes}, load{maxBatchEvents, maxBatchBytes}
	return &Batcher{
		Deps: deps, viewLock: semaphore.NewWeighted(1), rulesWaiting: loop.NewNotifier(), erasedWaiting: loop.NewNotifier(),
		small: newQueue(capacity, batchLimit), broadcasts: newQueue(capacity, batchLimit), large: newQueue(capacity, batchLimit),
	}
}

// Run commits batches until ctx ends.
func (b *Batcher) Run(ctx context.Context) error {
	var group errgroup.Group
	for _, q := range []*queue{b.small, b.broadcasts, b.large} {
		group.Go(func() error { return b.drain(ctx, q) })
	}
	group.Go(func() error { return b.rulesWaiting.Run(ctx, time.Hour, b.Log, "index large filters", b.indexWaiting) })
	group.Go(func() error {
		return b.erasedWaiting.Run(ctx, time.Hour, b.Log, "drop erased subscriptions", b.dropErased)
	})
	return group.Wait()
}

// drain commits one queue's batches. Only full ones overlap: otherwise one larger batch costs less than two.
func (b *Batcher) drain(ctx context.Context, q *queue) error {
	var overlapping errgroup.Group
	overlapping.SetLimit(1)
	for q.arrived.Wait(ctx, time.Hour) {
		for batch := q.takeBatch(); len(batch) > 0; batch = q.takeBatch() {
			commit := func() error {
				b.commitAndAnswer(ctx, batch)
				return nil
			}
			if q == b.large {
				b.throttle.Begin(audiences(batch))
			}
			if !q.isEmpty() && (q != b.large || b.throttle.Factor() == 0) && overlapping.TryGo(commit) {
				continue
			}
			started := time.Now()
			b.commitAndAnswer(ctx, batch)
			if q != b.large {
				b.throttle.Observe(audiences(batch), time.Since(started))
			} else if !q.isEmpty() {
				b.throttle.Pause(ctx, started)
			}
		}
	}
	return overlapping.Wait()
}

func audiences(batch []*call) []string {
	ids := make([]string, len(batch))
	for i, c := range batch {
		ids[i] = c.audience()
	}
	return ids
}

func (b *Batcher) commitAndAnswer(ctx context.Context, batch []*call) {
	answers, err := b.commit(ctx, batch)
	for i, c := range batch {
		if err != nil {
			c.answered <- answer{err: err}
		} else {
			c.answered <- answers[i]
		}
	}
}

func (b *Batcher) queueOf(c *call) *queue {
	switch {
	case len(c.events) > maxSmallEvents || c.bytes > maxSmallBytes:
		return b.large
	case slices.ContainsFunc(c.events, func(e *event) bool { return e.audience == index.Broadcast }):
		return b.broadcasts
	default:
		return b.small
	}
}

// submit returns once the call's events are durable, or refused.
func (b *Batcher) submit(ctx context.Context, c *call) ([]*postriderv1.PublishResponse, error) {
	c.abandoned = ctx.Done()
	if !b.queueOf(c).add(c) {
		return nil, fault.New(fault.Unavailable, "events are arriving faster than they can be stored; try again").After(time.Second)
	}
	select {
	case reply := <-c.answered:
		return reply.results, reply.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
