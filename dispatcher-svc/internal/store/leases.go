package store

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"
)

// Abandoned is a delivery whose lease ran out with no result recorded.
type Abandoned struct {
	Claimed
	WorkspaceID    string    `db:"workspace_id"`
	SubscriptionID string    `db:"subscription_id"`
	EventKey       int64     `db:"event_key"`
	EventType      string    `db:"event_type"`
	Weight         int       `db:"weight"`
	Claim          int64     `db:"claim"`
	StartedAt      time.Time `db:"started_at"`
}

// CloseClaims forgets claims all of whose results are recorded.
func (s Store) CloseClaims(ctx context.Context, claims []int64) error {
	if _, err := s.Exec(ctx, `DELETE FROM claims WHERE id = ANY($1)`, pq.Array(claims)); err != nil {
		return fmt.Errorf("close claims: %w", err)
	}
	return nil
}

// ExpiredClaims reports whether any claim has run out.
func (s Store) ExpiredClaims(ctx context.Context, now time.Time) (expired bool, err error) {
	if err := s.Get(ctx, &expired, `SELECT EXISTS (SELECT FROM claims WHERE expires_at <= $1)`, now); err != nil {
		return false, fmt.Errorf("look for expired claims: %w", err)
	}
	return expired, nil
}

// TakeAbandoned removes some expired claims, and returns their deliveries that
// are still sending. Settle those in the same transaction.
func (s Store) TakeAbandoned(ctx context.Context, now time.Time) ([]Abandoned, error) {
	var abandoned []Abandoned
	err := s.Select(ctx, &abandoned, `
		WITH expired AS (
			DELETE FROM claims WHERE ctid = ANY(ARRAY(SELECT ctid FROM claims WHERE expires_at <= $1 LIMIT 50 FOR UPDATE SKIP LOCKED))
			RETURNING *
		)
		SELECT d.workspace_id, d.subscription_id, d.event_key, d.weight, d.claim, d.started_at, `+claimedColumns+`,
			coalesce((SELECT type FROM events WHERE key = d.event_key), '') AS event_type
		FROM expired c, unnest(c.workspace_ids, c.keys) AS r (workspace_id, key)
		JOIN deliveries d USING (workspace_id, key)
		WHERE d.status = 'sending' AND d.claim = c.id`, now)
	if err != nil {
		return nil, fmt.Errorf("take abandoned deliveries: %w", err)
	}
	return abandoned, nil
}
