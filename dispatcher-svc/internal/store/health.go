package store

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/breaker"
)

const healthColumns = `subscription_id, epoch, consecutive_failures, or_zero(failing_since) AS failing_since,
	or_zero(cooldown_until) AS cooldown_until, or_zero(probe_until) AS probe_until,
	or_zero(last_attempt_at) AS last_attempt_at, or_zero(last_success_at) AS last_success_at, attempts, successes, incident_id`

// Health returns the subscriptions' health. One that was never attempted is left out, and so reads as the zero Health.
func (s Store) Health(ctx context.Context, subscriptionIDs ...string) (map[string]breaker.Health, error) {
	return s.selectHealth(ctx, `SELECT `+healthColumns+` FROM health WHERE subscription_id = ANY($1)`, subscriptionIDs)
}

// LockHealth returns the health of each subscription, locked until the transaction ends.
func (s Store) LockHealth(ctx context.Context, subscriptionIDs ...string) (map[string]breaker.Health, error) {
	// In one order, so that replicas cannot deadlock.
	return s.selectHealth(ctx, `
		INSERT INTO health (subscription_id) SELECT DISTINCT id FROM unnest($1::text[]) AS id ORDER BY id
		ON CONFLICT (subscription_id) DO UPDATE SET epoch = health.epoch
		RETURNING `+healthColumns, subscriptionIDs)
}

func (s Store) selectHealth(ctx context.Context, query string, subscriptionIDs []string) (map[string]breaker.Health, error) {
	var rows []breaker.Health
	if err := s.Select(ctx, &rows, query, pq.Array(subscriptionIDs)); err != nil {
		return nil, fmt.Errorf("read health: %w", err)
	}
	health := make(map[string]breaker.Health, len(rows))
	for _, row := range rows {
		health[row.SubscriptionID] = row
	}
	return health, nil
}

// SaveHealth writes rows that LockHealth returned in this transaction.
func (s Store) SaveHealth(ctx context.Context, rows []breaker.Health) error {
	_, err := s.Exec(ctx, `
		UPDATE health h SET epoch = n.epoch, consecutive_failures = n.failures, failing_since = from_micros(n.failing_since),
			cooldown_until = from_micros(n.cooldown_until), probe_until = from_micros(n.probe_until),
			last_attempt_at = from_micros(n.last_attempt_at), last_success_at = from_micros(n.last_success_at),
			attempts = n.attempts, successes = n.successes, incident_id = n.incident_id
		FROM unnest($1::text[], $2::bigint[], $3::int[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::text[])
			AS n (subscription_id, epoch, failures, failing_since, cooldown_until, probe_until, last_attempt_at, last_success_at, attempts, successes, incident_id)
		WHERE h.subscription_id = n.subscription_id`,
		texts(rows, func(h breaker.Health) string { return h.SubscriptionID }),
		numbers(rows, func(h breaker.Health) int64 { return h.Epoch }),
		numbers(rows, func(h breaker.Health) int { return h.ConsecutiveFailures }),
		times(rows, func(h breaker.Health) time.Time { return h.FailingSince }),
		times(rows, func(h breaker.Health) time.Time { return h.CooldownUntil }),
		times(rows, func(h breaker.Health) time.Time { return h.ProbeUntil }),
		times(rows, func(h breaker.Health) time.Time { return h.LastAttemptAt }),
		times(rows, func(h breaker.Health) time.Time { return h.LastSuccessAt }),
		numbers(rows, func(h breaker.Health) int64 { return h.Attempts }),
		numbers(rows, func(h breaker.Health) int64 { return h.Successes }),
		texts(rows, func(h breaker.Health) string { return h.IncidentID }))
	if err != nil {
		return fmt.Errorf("save health: %w", err)
	}
	return nil
}

// TakeTestTurn allows one test in each interval. If it is too soon, it returns how long is left.
func (s Store) TakeTestTurn(ctx context.Context, subscriptionID string, now time.Time, interval time.Duration) (time.Duration, error) {
	taken, err := s.Exec(ctx, `
		INSERT INTO health (subscription_id, last_test_at) VALUES ($1, $2)
		ON CONFLICT (subscription_id) DO UPDATE SET last_test_at = $2 WHERE or_zero(health.last_test_at) <= $3`,
		subscriptionID, now, now.Add(-interval))
	if err != nil {
		return 0, fmt.Errorf("take a turn to test: %w", err)
	}
	if taken > 0 {
		return 0, nil
	}
	var last time.Time
	if err := s.Get(ctx, &last, `SELECT last_test_at FROM health WHERE subscription_id = $1`, subscriptionID); err != nil {
		return 0, fmt.Errorf("read the time of the last test: %w", err)
	}
	return last.Add(interval).Sub(now), nil
}

// ForgetHealth deletes what is known of removed subscriptions.
func (s Store) ForgetHealth(ctx context.Context, subscriptionIDs []string) error {
	if len(subscriptionIDs) == 0 {
		return nil
	}
	_, err := s.Exec(ctx, `
		DELETE FROM health WHERE subscription_id = ANY(ARRAY(
			SELECT subscription_id FROM health WHERE subscription_id = ANY($1) ORDER BY subscription_id FOR UPDATE))`, pq.Array(subscriptionIDs))
	if err != nil {
		return fmt.Errorf("forget removed subscriptions: %w", err)
	}
	return nil
}
