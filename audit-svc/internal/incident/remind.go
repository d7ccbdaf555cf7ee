package incident

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Remind looks at each unresolved incident once a day. It sends a reminder unless
// the incident is acknowledged, and ends the incident if its subscription is removed.
func (s *Service) Remind(ctx context.Context) error {
	for {
		now := s.Now()
		var due []incident
		err := s.DB.Select(ctx, &due, `
			SELECT `+columns+` FROM incidents WHERE ended_at IS NULL AND review_at <= $1 ORDER BY review_at LIMIT $2`, now, batchSize)
		if err != nil {
			return fmt.Errorf("find incidents to remind of: %w", err)
		}
		if len(due) == 0 {
			return nil
		}
		var subscriptionIDs []string
		for _, i := range due {
			subscriptionIDs = append(subscriptionIDs, i.SubscriptionID)
		}
		contacts, err := s.contacts(ctx, subscriptionIDs...)
		if err != nil {
			return err
		}
		for _, i := range due {
			if err := s.review(ctx, i, now, contacts[i.SubscriptionID] == nil); err != nil {
				return fmt.Errorf("review incident %s: %w", i.ID, err)
			}
		}
	}
}

// review takes effect for only one of the replicas that found the incident due.
func (s *Service) review(ctx context.Context, i incident, now time.Time, removed bool) error {
	// Days missed during an outage yield one reminder, not one each.
	today := i.OpenedAt.Add(now.Sub(i.OpenedAt).Truncate(day))
	return s.DB.InTx(ctx, func(ctx context.Context) error {
		var wanted bool
		err := s.DB.Get(ctx, &wanted, `
			UPDATE incidents SET review_at = $3, ended_at = CASE WHEN $4 THEN review_at END
			WHERE id = $1 AND ended_at IS NULL AND review_at <= $2
			RETURNING acknowledged_at IS NULL AND ended_at IS NULL`,
			i.ID, today, today.Add(day), removed)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil || !wanted {
			return err
		}
		return s.notify(ctx, i.ID, reminder, today)
	})
}
