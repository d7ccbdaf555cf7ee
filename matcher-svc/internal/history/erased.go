package history

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// ErasedSince returns the keys of those events that have been erased since they were read. Call it in
// the transaction that copies the others to the outbox, which AwaitCopies then waits for.
func (h History) ErasedSince(ctx context.Context, events []*Event) (erased []int64, err error) {
	keys := make(pq.Int64Array, len(events))
	for i, event := range events {
		keys[i] = event.Key
	}
	// This mode holds up no reader or writer. It only marks the transaction.
	if _, err = h.DB.Exec(ctx, `LOCK TABLE events IN ROW SHARE MODE`); err == nil {
		err = h.DB.Select(ctx, &erased, `SELECT key FROM events WHERE key = ANY ($1) AND NOT `+unerased, keys)
	}
	if err != nil {
		return nil, fmt.Errorf("look for erased events: %w", err)
	}
	return erased, nil
}

// AwaitCopies returns once the transactions that have called ErasedSince have ended.
func AwaitCopies(ctx context.Context, db *postgres.DB) error {
	return db.AwaitHolders(ctx, `relation = 'events'::regclass AND mode = 'RowShareLock'`, postgres.Args{})
}
