package subscription

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// Remove turns one of the caller's subscriptions into a tombstone. It needs no entitlement.
func (r *Registry) Remove(ctx context.Context, caller auth.Caller, id string) error {
	return feed.Write(ctx, r.db, 1, func(ctx context.Context, position int64) error {
		if _, err := r.lock(ctx, caller, id); err != nil {
			return err
		}
		return r.bury(ctx, caller, id, position, "webhook.deleted")
	})
}

// bury leaves a tombstone, which keeps no key, header or filter.
func (r *Registry) bury(ctx context.Context, caller auth.Caller, id string, position int64, action string) error {
	// Still sealed, so that the feed's readers open every row alike.
	nothing, err := r.keys.SealMessage(&peerv1.Credentials{}, id)
	if err != nil {
		return err
	}
	now := r.now()
	_, err = r.db.Exec(ctx, `
		WITH discarded AS (DELETE FROM prepared_rotations WHERE subscription_id = $1)
		UPDATE subscriptions SET position = $2, removed_at = $3, sealed_credentials = $4, header_names = '{}',
			filter = NULL, filter_kind = NULL, filter_value = NULL, backfill_position = NULL, backfill_at = NULL
		WHERE id = $1`,
		id, position, now, nothing)
	if err != nil {
		return fmt.Errorf("remove a subscription: %w", err)
	}
	return audittrail.Record(ctx, r.db, caller, now, action, id)
}
