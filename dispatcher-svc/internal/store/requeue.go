package store

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

// Requeue makes deliveries due, if they are still as they were read, and returns
// those that were. A pending one goes on with its cycle; any other begins a new one, which counts as a replay.
func (s Store) Requeue(ctx context.Context, dueAt time.Time, records []Record) ([]delivery.Queued, error) {
	var queued []delivery.Queued
	err := s.Select(ctx, &queued, `
		UPDATE deliveries d SET status = 'pending', due_at = least(d.due_at, $1), finished_at = NULL, claim = NULL,
			admitted = true, over_quota = false, error_code = CASE WHEN d.over_quota THEN '' ELSE d.error_code END,
			earlier_attempts = CASE WHEN d.status = 'pending' THEN d.earlier_attempts ELSE d.attempts END,
			replays = d.replays + (d.status <> 'pending')::int
		FROM unnest($2::text[], $3::bigint[], $4::text[], $5::int[]) AS r (workspace_id, key, status, replays)
		WHERE d.workspace_id = r.workspace_id AND d.key = r.key AND d.status = r.status AND d.replays = r.replays AND d.status <> 'sending'
		RETURNING d.workspace_id, d.key, d.subscription_id, d.event_key, d.weight, d.due_at`,
		dueAt,
		texts(records, func(r Record) string { return r.WorkspaceID }),
		numbers(records, func(r Record) int64 { return r.Key }),
		texts(records, func(r Record) delivery.Status { return r.Status }),
		numbers(records, func(r Record) int { return r.Replays }))
	if err != nil {
		return nil, fmt.Errorf("requeue deliveries: %w", err)
	}
	return queued, nil
}

// Resolve ends a held delivery as delivered or failed. It reports whether it was still held.
func (s Store) Resolve(ctx context.Context, now time.Time, ref delivery.Ref, status delivery.Status) (bool, error) {
	resolved, err := s.Exec(ctx, `
		UPDATE deliveries SET status = $3, finished_at = $4, claim = NULL, error_code = CASE WHEN $3 = 'delivered' THEN '' ELSE error_code END
		WHERE workspace_id = $1 AND key = $2 AND status = 'held'`, ref.WorkspaceID, ref.Key, status, now)
	if err != nil {
		return false, fmt.Errorf("resolve a delivery: %w", err)
	}
	return resolved > 0, nil
}
