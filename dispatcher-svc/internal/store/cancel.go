package store

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
)

// Reason gives a delivery an error code that no attempt caused.
type Reason struct {
	delivery.Ref
	Code string
}

// Cancel ends those of the deliveries that are pending.
func (s Store) Cancel(ctx context.Context, now time.Time, reasons []Reason) error {
	if len(reasons) == 0 {
		return nil
	}
	_, err := s.Exec(ctx, `
		UPDATE deliveries d SET status = 'cancelled', error_code = r.code, due_at = NULL, finished_at = $1
		FROM unnest($2::text[], $3::bigint[], $4::text[]) AS r (workspace_id, key, code)
		WHERE d.workspace_id = r.workspace_id AND d.key = r.key AND d.status = 'pending'`,
		now,
		texts(reasons, func(r Reason) string { return r.WorkspaceID }),
		numbers(reasons, func(r Reason) int64 { return r.Key }),
		texts(reasons, func(r Reason) string { return r.Code }))
	if err != nil {
		return fmt.Errorf("cancel deliveries: %w", err)
	}
	return nil
}

// Explain shows on a pending delivery why it cannot be sent. It stays pending.
func (s Store) Explain(ctx context.Context, reason Reason) error {
	_, err := s.Exec(ctx, `UPDATE deliveries SET error_code = $3 WHERE workspace_id = $1 AND key = $2 AND status = 'pending' AND error_code <> $3`,
		reason.WorkspaceID, reason.Key, reason.Code)
	if err != nil {
		return fmt.Errorf("explain a wait: %w", err)
	}
	return nil
}

// cancelStep keeps each statement's locks brief.
const cancelStep = 2000

// CancelOutdated ends every pending delivery that the subscription no longer wants.
func (s Store) CancelOutdated(ctx context.Context, now time.Time, to *destination.Destination) error {
	wanted := to.Generation
	if to.Removed {
		wanted = math.MaxInt64
	}
	for last := (delivery.Queued{}); ; {
		var outdated []delivery.Queued
		err := s.Select(ctx, &outdated, `
			SELECT `+queuedColumns+` FROM queue WHERE subscription_id = $1 AND (due_at, key) > ($2, $3) AND generation < $4
			ORDER BY due_at, key LIMIT $5`, to.SubscriptionID, last.DueAt, last.Key, wanted, cancelStep)
		if err != nil {
			return fmt.Errorf("find outdated deliveries: %w", err)
		}
		reasons := make([]Reason, len(outdated))
		for i, q := range outdated {
			reasons[i], last = Reason{Ref: q.Ref, Code: to.Cancels(wanted - 1)}, q
		}
		if err := s.Cancel(ctx, now, reasons); err != nil || len(outdated) < cancelStep {
			return err
		}
	}
}
