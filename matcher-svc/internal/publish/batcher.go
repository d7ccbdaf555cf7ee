package publish

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	maxBatchEvents  = 500
	maxBatchBytes   = 4 << 20
	maxQueuedEvents = 100_000
	maxQueuedBytes  = 128 << 20
	// idleCatchUp keeps changes from piling up in front of the next publish.
	idleCatchUp = time.Second
)

// Batcher commits concurrent publishes together. A batch is whatever arrived
// during the last commit, so a lone event waits for nothing and load makes batches larger.
type Batcher struct {
	db  *postgres.DB
	now func() time.Time
	log *zap.Logger

	// viewLock guards view, but for its schemas. Unlike a sync.Mutex, it lets a caller give up.
	viewLock *semaphore.Weighted
	view     *view.View
	loaded   atomic.Bool

	queue   queue
	arrived loop.Notifier
}

// NewBatcher returns a batcher that takes subscriptions over as its own.
func NewBatcher(db *postgres.DB, subscriptions *view.View, now func() time.Time, log *zap.Logger) *Batcher {
	return &Batcher{
		db: db, view: subscriptions, viewLock: semaphore.NewWeighted(1), now: now, log: log, arrived: loop.NewNotifier(),
		queue: queue{capacity: load{maxQueuedEvents, maxQueuedBytes}, batchLimit: load{maxBatchEvents, maxBatchBytes}},
	}
}

// Load reads the subscriptions, so that the first publish need not.
func (b *Batcher) Load(ctx context.Context) error { return b.catchUp(ctx) }

// Run commits batches until ctx ends.
func (b *Batcher) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-b.arrived:
			b.drain(ctx)
		case <-time.After(idleCatchUp):
			// The next batch catches up for itself, and reports the failure if it lasts.
			if err := b.catchUp(ctx); err != nil {
				b.log.Debug("could not catch up while idle", zap.Error(err))
			}
		}
	}
}

func (b *Batcher) drain(ctx context.Context) {
	for batch := b.queue.takeBatch(); len(batch) > 0; batch = b.queue.takeBatch() {
		answers, err := b.commit(ctx, batch)
		for i, c := range batch {
			if err != nil {
				c.answered <- answer{err: err}
			} else {
				c.answered <- answers[i]
			}
		}
	}
}

// submit returns once the call's events are durable, or refused.
func (b *Batcher) submit(ctx context.Context, c *call) ([]*postriderv1.PublishResponse, error) {
	c.abandoned = ctx.Done()
	if !b.queue.add(c) {
		return nil, fault.New(fault.Unavailable, "events are arriving faster than they can be stored; try again").After(time.Second)
	}
	b.arrived.Notify()
	select {
	case reply := <-c.answered:
		return reply.results, reply.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
