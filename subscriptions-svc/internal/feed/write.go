// Package feed owns the change feed: the positions that put changes to
// workspaces, subscriptions and event types in commit order, and the calls that read them.
package feed

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// readLease is how long a reader may go on using what it has read. A change to something that
// exists is acknowledged only this long after its commit, when every earlier lease has ended.
const readLease = 50 * time.Millisecond

const channel = "feed"

// Write runs change in a transaction that owns count positions, starting at first. It must stamp
// each row that it changes with a different one. The commit returns once no reader can miss the change.
//
// The head stays locked until the commit, so a reader that has seen a position
// has seen all lower ones. Every other writer waits meanwhile: do slow work such
// as DNS beforehand, and lock no row before calling Write.
func Write(ctx context.Context, db *postgres.DB, count int, change func(ctx context.Context, first int64) error) error {
	return Create(ctx, db, count, func(ctx context.Context, first int64) error {
		AwaitLeases(ctx, db)
		return change(ctx, first)
	})
}

// Create is Write without the wait, for new rows and event types, which no reader holds under a lease.
func Create(ctx context.Context, db *postgres.DB, count int, change func(ctx context.Context, first int64) error) error {
	return db.InTx(ctx, func(ctx context.Context) error {
		var last int64
		err := db.Get(ctx, &last, `
			WITH moved AS (UPDATE feed_head SET position = position + $1 RETURNING position, `+postgres.NotifyOn("$2")+`)
			SELECT position FROM moved`, count, channel)
		if err != nil {
			return fmt.Errorf("reserve feed positions: %w", err)
		}
		return change(ctx, last-int64(count)+1)
	})
}

// AwaitLeases makes the commit of the context's transaction return only when readers' leases have ended.
func AwaitLeases(ctx context.Context, db *postgres.DB) {
	db.AfterCommit(ctx, func() { time.Sleep(readLease) })
}

// AwaitLeasesOnReplay wraps the interceptor that replays stored replies. A replay may
// acknowledge a change whose first request has committed, and is itself still waiting.
func AwaitLeasesOnReplay(replay grpc.UnaryServerInterceptor) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		handled := false
		reply, err := replay(ctx, req, info, func(ctx context.Context, req any) (any, error) {
			handled = true
			return handler(ctx, req)
		})
		if err == nil && !handled {
			time.Sleep(readLease)
		}
		return reply, err
	}
}
