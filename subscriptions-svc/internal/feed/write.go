// Package feed owns the change feed: the positions that put changes to
// workspaces, subscriptions and event types in commit order, and the calls that read them.
package feed

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// Write runs change in a transaction that owns count positions, starting at
// first. It must stamp each row that it changes with a different one.
//
// The head stays locked until the commit, so a reader that has seen a position
// has seen all lower ones. Every other writer waits meanwhile: do slow work such
// as DNS beforehand, and lock no row before calling Write.
func Write(ctx context.Context, db *postgres.DB, count int, change func(ctx context.Context, first int64) error) error {
	return db.InTx(ctx, func(ctx context.Context) error {
		var last int64
		if err := db.Get(ctx, &last, `UPDATE feed_head SET position = position + $1 RETURNING position`, count); err != nil {
			return fmt.Errorf("reserve feed positions: %w", err)
		}
		return change(ctx, last-int64(count)+1)
	})
}
