package subscription

import (
	"context"
	"fmt"
	"time"
)

const (
	// tombstoneLife outlasts any unfinished delivery. After it, an id that nobody knows counts as removed too.
	tombstoneLife = 45 * 24 * time.Hour
	pruneStep     = 1000
)

// PruneTombstones forgets, in small steps, the subscriptions that were removed long ago.
func (r *Registry) PruneTombstones(ctx context.Context) error {
	for pruned := int64(pruneStep); pruned == pruneStep; {
		var err error
		pruned, err = r.db.Exec(ctx, `
			DELETE FROM subscriptions WHERE id = ANY(ARRAY(
				SELECT id FROM subscriptions WHERE removed_at < $1 ORDER BY removed_at LIMIT $2 FOR UPDATE SKIP LOCKED))`,
			r.now().Add(-tombstoneLife), pruneStep)
		if err != nil {
			return fmt.Errorf("prune tombstones: %w", err)
		}
	}
	return nil
}
