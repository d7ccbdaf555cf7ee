package subscription

import (
	"context"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/cause"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// Retire is the soft delete: it disables one of the caller's subscriptions for good. Its workspace
// still sees it, while the feed calls it removed, which cancels its queue. It needs no entitlement.
func (r *Registry) Retire(ctx context.Context, caller auth.Caller, id string) error {
	return feed.Write(ctx, r.db, 1, func(ctx context.Context, position int64) error {
		s, err := r.lock(ctx, caller, id)
		if err != nil || s.Retired {
			return err
		}
		now := r.now()
		s.pause(cause.User, now)
		s.Retired, s.DisabledAt = true, &now
		s.BackfillPosition, s.BackfillAt = nil, nil
		if err := r.save(ctx, s, position); err != nil {
			return err
		}
		return audittrail.Record(ctx, r.db, caller, now, "webhook.deleted", id)
	})
}

func retired(id string) error {
	return fault.New(fault.Conflict, "%s was deleted through /api/v1, which is final; create a new endpoint", id)
}
