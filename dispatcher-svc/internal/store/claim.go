package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/profile"
)

// Candidate is a delivery to claim, with what its subscription says just now.
type Candidate struct {
	delivery.Ref
	Generation int64
	Epoch      int64
	LeaseUntil time.Time
	// Pulled is set if a consumer is to hold the lease.
	Pulled bool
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
	// Extras counts the cycle's extra attempts. ResumeAt is set if this is one, to when the delivery was due before.
	Extras   int       `db:"extras"`
	ResumeAt time.Time `db:"resume_at"`
}

// IsExtra reports whether the attempt was asked for by hand, outside the schedule.
func (c Claimed) IsExtra() bool { return !c.ResumeAt.IsZero() }

// NthScheduled is Nth without the extra attempts. The first release begins a cycle without clearing their count, hence the floor.
func (c Claimed) NthScheduled() int { return max(1, c.Nth-c.Extras) }

// NextState decides what follows the attempt.
func (c Claimed) NextState(retry profile.Retry, outcome delivery.Outcome, ended time.Time) delivery.State {
	if c.IsExtra() {
		return delivery.StateAfterExtra(retry, c.ResumeAt, outcome, ended)
	}
	return delivery.NextState(retry, c.NthScheduled(), outcome, ended, rand.Float64())
}

const claimedColumns = `d.key, d.generation, d.attempts AS attempt, d.attempts - d.earlier_attempts AS nth, d.created_at,
	coalesce(d.extra_attempts, 0) AS extras, or_zero(CASE WHEN d.extra_attempt = d.attempts THEN d.resume_at END) AS resume_at`

// claimable is true unless the event of a row c is superseded, or the subscription's breaker is open.
func claimable(subscriptionID string) string {
	return `(c.revision = 0 OR NOT EXISTS (SELECT FROM sources s WHERE s.source = c.source AND s.revision > c.revision))
		AND NOT EXISTS (SELECT FROM health h WHERE h.subscription_id = ` + subscriptionID + ` AND h.cooldown_until IS NOT NULL AND h.epoch >= c.epoch)`
}

// recordClaim notes when the deliveries of @claim are to be given up, which a relation `leases` says of each.
const recordClaim = `, recorded AS (
	INSERT INTO claims (id, expires_at, workspace_ids, keys, pulled)
	SELECT @claim, lease_until, array_agg(workspace_id), array_agg(key), bool_or(pulled) FROM leases GROUP BY lease_until
	ON CONFLICT (id, expires_at) DO UPDATE SET workspace_ids = claims.workspace_ids || excluded.workspace_ids, keys = claims.keys || excluded.keys)`

// inClaim joins each row c of claims to its deliveries d that are still being sent.
const inClaim = `unnest(c.workspace_ids, c.keys) AS r (workspace_id, key), LATERAL (
	SELECT * FROM deliveries WHERE workspace_id = r.workspace_id AND key = r.key AND status = 'sending' AND claim = c.id LIMIT 1) d`

// The second SELECT finds what this very statement claimed, if it is being repeated.
var claimPending = `WITH ` + update(
	`status = 'sending', claim = @claim, started_at = @now, attempts = d.attempts + 1`,
	`d.status = 'pending' AND d.due_at <= @now AND d.generation >= c.generation AND NOT `+behind+`
		AND NOT `+isErased(`d.event_key`)+` AND `+claimable(`d.subscription_id`),
	`c.lease_until`, `c.pulled`,
) + dequeue + count + `, leases AS (SELECT workspace_id, key, lease_until, pulled FROM changed)` + recordClaim + `
	SELECT ` + claimedColumns + ` FROM changed d
	UNION ALL
	SELECT ` + claimedColumns + ` FROM claims c, ` + inClaim + ` WHERE c.id = @claim`

// Claim starts an attempt for each candidate that is pending, due, current, unerased, first in its line and not behind an open breaker.
func (s Store) Claim(ctx context.Context, claim int64, now time.Time, candidates []Candidate) ([]Claimed, error) {
	var claimed []Claimed
	err := s.Select(ctx, &claimed, claimPending, postgres.Args{"claim": claim, "now": now, "changes": byRef(candidates,
		postgres.Int("generation", func(c Candidate) int64 { return c.Generation }),
		postgres.Int("epoch", func(c Candidate) int64 { return c.Epoch }),
		postgres.Time("lease_until", func(c Candidate) time.Time { return c.LeaseUntil }),
		postgres.Bool("pulled", func(c Candidate) bool { return c.Pulled }),
		postgres.Text("source", func(c Candidate) string { return c.Source }),
		postgres.Int("revision", func(c Candidate) int64 { return c.Revision }),
	)})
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
			UPDATE health SET probe_until = @until
			WHERE subscription_id = @subscription AND cooldown_until <= @now AND or_zero(probe_until) <= @now`,
			postgres.Args{"subscription": subscriptionID, "now": now, "until": candidate.LeaseUntil})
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

// A held one has the attempt of its expired lease in its history, which is taken out again.
var unclaim = `WITH ` + update(
	`status = 'pending', claim = NULL, attempts = d.attempts - 1, due_at = coalesce(d.due_at, d.started_at),
		error_code = CASE WHEN d.status = 'held' THEN '' ELSE d.error_code END,
		history = d.history[:cardinality(d.history) - (d.status = 'held')::int]`,
	`d.claim = c.claim AND d.status IN ('sending', 'held')`,
) + enqueue + moveLines + count + ` SELECT`

// Unclaim gives back deliveries that a claim took and never sent. They spend no attempt.
func (s Store) Unclaim(ctx context.Context, attempts []*Attempt) error {
	changes := byRef(attempts, postgres.Int("claim", func(a *Attempt) int64 { return a.Claim }))
	if _, err := s.Exec(ctx, unclaim, postgres.Args{"changes": changes}); err != nil {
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

// CloseClaims forgets claims all of whose results are recorded.
func (s Store) CloseClaims(ctx context.Context, claims []int64) error {
	if _, err := s.Exec(ctx, `DELETE FROM claims WHERE id = ANY($1)`, pq.Array(claims)); err != nil {
		return fmt.Errorf("close claims: %w", err)
	}
	return nil
}

// CloseSettledClaims is CloseClaims for those of the claims that have no delivery left in flight.
func (s Store) CloseSettledClaims(ctx context.Context, claims []int64) error {
	_, err := s.Exec(ctx, `
		DELETE FROM claims WHERE ctid = ANY(ARRAY(
			SELECT ctid FROM claims c WHERE id = ANY($1) AND NOT EXISTS (SELECT FROM `+inClaim+`) FOR UPDATE SKIP LOCKED))`, pq.Array(claims))
	if err != nil {
		return fmt.Errorf("close settled claims: %w", err)
	}
	return nil
}

// Started is a delivery with the claim of its latest attempt, if that has no result yet.
type Started struct {
	Claimed
	WorkspaceID    string          `db:"workspace_id"`
	SubscriptionID string          `db:"subscription_id"`
	EventKey       int64           `db:"event_key"`
	EventType      string          `db:"event_type"`
	Weight         int             `db:"weight"`
	Claim          int64           `db:"claim"`
	StartedAt      time.Time       `db:"started_at"`
	Status         delivery.Status `db:"status"`
	// Pulled is set if a consumer holds the claim.
	Pulled bool `db:"pulled"`
}

const startedColumns = `d.workspace_id, d.subscription_id, d.event_key, d.weight, d.status, coalesce(d.claim, 0) AS claim,
	or_zero(d.started_at) AS started_at, coalesce((SELECT type FROM events WHERE key = d.event_key), '') AS event_type, ` + claimedColumns

// Unfinished returns the attempt, without its end.
func (s Started) Unfinished() Attempt {
	queued := delivery.Queued{Ref: delivery.Ref{WorkspaceID: s.WorkspaceID, Key: s.Key}, SubscriptionID: s.SubscriptionID, EventKey: s.EventKey, Weight: s.Weight}
	return Attempt{Queued: queued, Claim: s.Claim, StartedAt: s.StartedAt}
}

// Started returns those of the deliveries that a subscription has, in order of key.
func (s Store) Started(ctx context.Context, subscriptionID string, refs []delivery.Ref) (started []Started, err error) {
	err = s.Select(ctx, &started, `
		SELECT `+startedColumns+`, EXISTS (SELECT FROM claims WHERE id = d.claim AND pulled) AS pulled
		FROM @refs, LATERAL (SELECT * FROM deliveries WHERE workspace_id = refs.workspace_id AND key = refs.key LIMIT 1) d
		WHERE d.subscription_id = @subscription ORDER BY d.key`,
		postgres.Args{"refs": byRef(refs), "subscription": subscriptionID})
	if err != nil {
		return nil, fmt.Errorf("read deliveries' claims: %w", err)
	}
	return started, nil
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
func (s Store) TakeAbandoned(ctx context.Context, now time.Time) ([]Started, error) {
	var abandoned []Started
	err := s.Select(ctx, &abandoned, `
		WITH expired AS (
			DELETE FROM claims WHERE ctid = ANY(ARRAY(SELECT ctid FROM claims WHERE expires_at <= $1 LIMIT 50 FOR UPDATE SKIP LOCKED))
			RETURNING *
		)
		SELECT `+startedColumns+`, c.pulled FROM expired c, `+inClaim, now)
	if err != nil {
		return nil, fmt.Errorf("take abandoned deliveries: %w", err)
	}
	return abandoned, nil
}
