package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

// Candidate is a delivery to claim, with what its subscription says just now.
type Candidate struct {
	delivery.Ref
	Generation int64
	Epoch      int64
	LeaseUntil time.Time
	// Source and Revision are its event's.
	Source   string
	Revision int64
}

// Claimed is a delivery that is being sent.
type Claimed struct {
	Key        int64 `db:"key"`
	Generation int64 `db:"generation"`
	// Attempt counts all attempts, and Nth those of the current cycle.
	Attempt   int       `db:"attempt"`
	Nth       int       `db:"nth"`
	CreatedAt time.Time `db:"created_at"`
}

const claimedColumns = `d.key, d.generation, d.attempts AS attempt, d.attempts - d.earlier_attempts AS nth, d.created_at`

// Claim starts an attempt for each candidate that is pending, due, current and not behind an open breaker.
func (s Store) Claim(ctx context.Context, claim int64, now time.Time, candidates []Candidate) ([]Claimed, error) {
	var claimed []Claimed
	err := s.Select(ctx, &claimed, `
		WITH claimed AS (
			UPDATE deliveries d
			SET status = 'sending', claim = $1, started_at = $2, attempts = d.attempts + (d.status = 'pending')::int
			FROM unnest($3::text[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::text[], $9::bigint[])
				AS c (workspace_id, key, generation, epoch, lease_until, source, revision)
			WHERE d.workspace_id = c.workspace_id AND d.key = c.key AND (
				d.status = 'sending' AND d.claim = $1 -- this very statement, repeated
				OR d.status = 'pending' AND d.due_at <= $2 AND d.generation >= c.generation
				AND (c.revision = 0 OR NOT EXISTS (SELECT FROM sources s WHERE s.source = c.source AND s.revision > c.revision))
				AND NOT EXISTS (
					SELECT FROM health h WHERE h.subscription_id = d.subscription_id AND h.cooldown_until IS NOT NULL AND h.epoch >= c.epoch))
			RETURNING d.workspace_id, c.lease_until, `+claimedColumns+`
		), leased AS (
			INSERT INTO claims (id, expires_at, workspace_ids, keys)
			SELECT $1, from_micros(lease_until), array_agg(workspace_id), array_agg(key) FROM claimed GROUP BY lease_until
			ON CONFLICT (id, expires_at) DO UPDATE SET workspace_ids = excluded.workspace_ids, keys = excluded.keys
		)
		SELECT key, generation, attempt, nth, created_at FROM claimed`,
		claim, now,
		texts(candidates, func(c Candidate) string { return c.WorkspaceID }),
		numbers(candidates, func(c Candidate) int64 { return c.Key }),
		numbers(candidates, func(c Candidate) int64 { return c.Generation }),
		numbers(candidates, func(c Candidate) int64 { return c.Epoch }),
		times(candidates, func(c Candidate) time.Time { return c.LeaseUntil }),
		texts(candidates, func(c Candidate) string { return c.Source }),
		numbers(candidates, func(c Candidate) int64 { return c.Revision }))
	if err != nil {
		return nil, fmt.Errorf("claim deliveries: %w", err)
	}
	return claimed, nil
}

// ClaimProbe claims one delivery past an open breaker, if its cooldown is over
// and no other replica holds the probe. It returns one delivery or none.
func (s Store) ClaimProbe(ctx context.Context, claim int64, now time.Time, subscriptionID string, candidate Candidate) (claimed []Claimed, err error) {
	errNoProbe := errors.New("no probe")
	err = s.InTx(ctx, func(ctx context.Context) error {
		won, err := s.Exec(ctx, `
			UPDATE health SET probe_until = $3
			WHERE subscription_id = $1 AND cooldown_until <= $2 AND or_zero(probe_until) <= $2`,
			subscriptionID, now, candidate.LeaseUntil)
		if err != nil || won == 0 {
			return err
		}
		candidate.Epoch = math.MaxInt64 // later than the breaker's, so it does not apply
		if claimed, err = s.Claim(ctx, claim, now, []Candidate{candidate}); err == nil && len(claimed) == 0 {
			return errNoProbe // roll back, and leave the probe to another delivery
		}
		return err
	})
	if err != nil && !errors.Is(err, errNoProbe) {
		return nil, fmt.Errorf("claim a probe: %w", err)
	}
	return claimed, nil
}

// Unclaim gives back deliveries that a claim took and never sent. They spend no attempt.
func (s Store) Unclaim(ctx context.Context, outcomes []Outcome) error {
	_, err := s.Exec(ctx, `
		UPDATE deliveries d SET status = 'pending', claim = NULL, attempts = d.attempts - 1, due_at = coalesce(d.due_at, d.started_at),
			error_code = CASE WHEN d.status = 'held' THEN '' ELSE d.error_code END,
			history = d.history[:cardinality(d.history) - (d.status = 'held')::int]
		FROM unnest($1::text[], $2::bigint[], $3::bigint[]) AS o (workspace_id, key, claim)
		WHERE d.workspace_id = o.workspace_id AND d.key = o.key AND d.claim = o.claim AND d.status IN ('sending', 'held')`,
		texts(outcomes, func(o Outcome) string { return o.WorkspaceID }),
		numbers(outcomes, func(o Outcome) int64 { return o.Key }),
		numbers(outcomes, func(o Outcome) int64 { return o.Claim }))
	if err != nil {
		return fmt.Errorf("give back deliveries: %w", err)
	}
	return nil
}

// ReleaseProbe lets another probe go, in place of the one with this lease, which was never sent.
func (s Store) ReleaseProbe(ctx context.Context, subscriptionID string, leaseUntil time.Time) error {
	if _, err := s.Exec(ctx, `UPDATE health SET probe_until = NULL WHERE subscription_id = $1 AND probe_until = $2`, subscriptionID, leaseUntil); err != nil {
		return fmt.Errorf("give back a probe: %w", err)
	}
	return nil
}
