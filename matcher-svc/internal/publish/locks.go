package publish

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// A back-fill must find every event that was matched without its filter. So a batch takes the matching lock,
// shared, and is then refused if the back-fills' fence has passed its position in the feed. The lock only
// shows that the batch is in flight: a back-fill watches its holders, and never asks for it, so nothing queues.
const lockBackfillPosition = `SELECT position FROM begin_batch() AS position`

// lockMatching keeps the back-fills where they are until the context's transaction
// ends. A batch that reads the feed afterwards is not refused by a fence.
func lockMatching(ctx context.Context, db *postgres.DB) error {
	if _, err := db.Exec(ctx, lockBackfillPosition); err != nil {
		return fmt.Errorf("take the matching lock: %w", err)
	}
	return nil
}

// Fence returns once every event that was matched below a position, on any replica, is either
// stored or bound to be refused. It holds up no batch. Call it outside a transaction.
func Fence(ctx context.Context, db *postgres.DB, position int64) error {
	if _, err := db.Exec(ctx, `UPDATE backfill_feed SET fence = greatest(fence, $1)`, position); err != nil {
		return fmt.Errorf("set the fence: %w", err)
	}
	return db.AwaitHolders(ctx, `locktype = 'advisory' AND (classid, objid, objsubid) = (hashtext('matcher')::oid, hashtext('matching')::oid, 2)`, postgres.Args{})
}
