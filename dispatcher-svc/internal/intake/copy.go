package intake

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/outbox"
)

const (
	// copyAfter is well within the lease of an outbox row, so that one slow receiver does not make a whole batch come again.
	copyAfter = 2 * time.Second
	// An old replica counts as running for oldReplicaMemory after it was seen, since it may be restarting.
	oldReplicaPoll, oldReplicaMemory = 10 * time.Second, time.Minute
)

// CopyPolicy decides which events' data can be left to the matcher.
type CopyPolicy struct {
	// Retention is how long finished deliveries are kept.
	Retention time.Duration

	// noOldReplicas stays false until that has been checked.
	noOldReplicas atomic.Bool
}

// Watch returns the component that looks for dispatchers of the first release, which read data only from their own table.
func (p *CopyPolicy) Watch(s store.Store, log *zap.Logger) func(context.Context) error {
	var seenAt time.Time
	return loop.Every(oldReplicaPoll, log, "look for old replicas", func(ctx context.Context) error {
		connected, err := s.HasOldReplicas(ctx)
		if connected {
			seenAt = time.Now()
		}
		if err == nil {
			p.noOldReplicas.Store(time.Since(seenAt) > oldReplicaMemory)
		}
		return err
	})
}

// neededUntil returns the time, in Unix microseconds, until which the matcher must keep data that is not
// to be copied: about as long as the record of a delivery that succeeds now.
func (p *CopyPolicy) neededUntil(now time.Time) int64 {
	if !p.noOldReplicas.Load() {
		return math.MaxInt64
	}
	return now.Add(p.Retention - min(time.Minute, p.Retention/10)).UnixMicro()
}

// holdUncopied puts off acknowledging rows while a crash would lose data that an attempt may need again. Until then the
// matcher keeps their events, and would send them again. The hold ends with a call of recorded, or when the data has been copied.
func (in Intake) holdUncopied(ctx context.Context, rows *outbox.Batch, matches []*store.Match) (recorded func()) {
	uncopied := map[int64]*delivery.Event{}
	for _, m := range matches {
		if m.Event.Uncopied {
			uncopied[m.EventKey] = m.Event
		}
	}
	if len(uncopied) == 0 {
		return nil
	}
	release := sync.OnceFunc(rows.Hold())
	slow := time.AfterFunc(copyAfter, func() {
		if in.Store.CopyUndelivered(ctx, uncopied) == nil { // otherwise the hold stays
			release()
		}
	})
	return func() {
		slow.Stop()
		release()
	}
}
