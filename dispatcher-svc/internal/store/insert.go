package store

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

// Match is a delivery to be made. It is due, and counts as created, at its DueAt.
type Match struct {
	delivery.Queued
	Generation int64
	TestMode   bool
	// Free deliveries do not count their event against the daily quota.
	Free bool
	// Status is Pending, unless the delivery ends before it begins, for the reason in ErrorCode.
	Status    delivery.Status
	ErrorCode string
}

// Insert stores events and their deliveries, skipping any that are stored already. It counts
// each event that is new to a workspace against its day, and returns how many deliveries were new.
func (s Store) Insert(ctx context.Context, now time.Time, events []*delivery.Event, matches []Match) (int64, error) {
	var data postgres.Packed
	for _, event := range events {
		data.Add(event.Data)
	}
	inserted, err := s.Exec(ctx, `
		WITH stored AS (
			INSERT INTO events (key, occurred_at, id, type, audience, subject, source, revision, expires_at, trace_parent, data)
			SELECT key, occurred_at, id, type, audience, subject, source, revision, nullif(expires_at, or_zero(NULL)), trace_parent,
				substring($1::bytea FROM start FOR length)
			FROM unnest($2::int[], $3::int[], $4::bigint[], $5::timestamptz[], $6::text[], $7::text[], $8::text[], $9::text[],
				$10::text[], $11::bigint[], $12::timestamptz[], $25::text[])
				AS e (start, length, key, occurred_at, id, type, audience, subject, source, revision, expires_at, trace_parent)
			ON CONFLICT DO NOTHING
		), m AS (
			SELECT * FROM unnest($13::text[], $14::bigint[], $15::text[], $16::bigint[], $17::bigint[], $18::int[], $19::bool[], $20::text[],
				$21::text[], $22::bigint[], $23::bool[])
				AS m (workspace_id, key, subscription_id, event_key, generation, weight, test_mode, status, error_code, at, free)
		), counted AS (
			INSERT INTO usage AS u
			SELECT workspace_id, $24::timestamptz::date, count(*)
			FROM (SELECT DISTINCT workspace_id, event_key FROM m WHERE status = 'pending' AND NOT free) n
			WHERE NOT EXISTS (SELECT FROM deliveries d WHERE d.event_key = n.event_key AND d.workspace_id = n.workspace_id AND d.admitted)
			GROUP BY workspace_id ORDER BY workspace_id
			`+addToUsage+`
		)
		INSERT INTO deliveries (workspace_id, key, subscription_id, event_key, generation, weight, test_mode, status, error_code,
			created_at, due_at, finished_at, over_quota, admitted)
		SELECT workspace_id, key, subscription_id, event_key, generation, weight, test_mode, status, error_code, from_micros(at),
			CASE WHEN status = 'pending' THEN from_micros(at) END, CASE WHEN status <> 'pending' THEN from_micros(at) END,
			error_code = 'quota_exceeded', status = 'pending'
		FROM m
		ON CONFLICT ON CONSTRAINT one_delivery_per_match DO NOTHING`,
		data.Bytes(), pq.Array(data.Starts), pq.Array(data.Lengths),
		numbers(events, func(e *delivery.Event) int64 { return e.Key }),
		// As text, because a publisher may give any year, and from_micros is exact only near ours.
		texts(events, func(e *delivery.Event) string { return e.OccurredAt.UTC().Format(time.RFC3339Nano) }),
		texts(events, func(e *delivery.Event) string { return e.ID }),
		texts(events, func(e *delivery.Event) string { return e.Type }),
		texts(events, func(e *delivery.Event) string { return e.Audience }),
		texts(events, func(e *delivery.Event) string { return e.Subject }),
		texts(events, func(e *delivery.Event) string { return e.Source }),
		numbers(events, func(e *delivery.Event) int64 { return e.Revision }),
		texts(events, func(e *delivery.Event) string { return e.ExpiresAt.UTC().Format(time.RFC3339Nano) }),
		texts(matches, func(m Match) string { return m.WorkspaceID }),
		numbers(matches, func(m Match) int64 { return m.Key }),
		texts(matches, func(m Match) string { return m.SubscriptionID }),
		numbers(matches, func(m Match) int64 { return m.EventKey }),
		numbers(matches, func(m Match) int64 { return m.Generation }),
		numbers(matches, func(m Match) int { return m.Weight }),
		flags(matches, func(m Match) bool { return m.TestMode }),
		texts(matches, func(m Match) delivery.Status { return m.Status }),
		texts(matches, func(m Match) string { return m.ErrorCode }),
		times(matches, func(m Match) time.Time { return m.DueAt }),
		flags(matches, func(m Match) bool { return m.Free }),
		now,
		texts(events, func(e *delivery.Event) string { return e.TraceParent }))
	if err != nil {
		return 0, fmt.Errorf("insert deliveries: %w", err)
	}
	return inserted, nil
}
