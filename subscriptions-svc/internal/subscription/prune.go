package subscription

import (
	"context"
	"time"
)

// tombstoneLife outlasts any unfinished delivery. After it, an id that nobody knows counts as removed too.
const tombstoneLife = 45 * 24 * time.Hour

// PruneTombstones forgets, in small steps, the subscriptions that were removed long ago.
func (r *Registry) PruneTombstones(ctx context.Context) error {
	return r.db.DeleteInSteps(ctx, `
		DELETE FROM subscriptions WHERE id = ANY(ARRAY(
			SELECT id FROM subscriptions WHERE removed_at < $1 ORDER BY removed_at LIMIT $2 FOR UPDATE SKIP LOCKED))`, r.now().Add(-tombstoneLife))
}
