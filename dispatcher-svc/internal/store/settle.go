package store

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/send"
)

// Outcome is how an attempt ended, and what follows.
type Outcome struct {
	delivery.Queued
	Claim              int64
	StartedAt, EndedAt time.Time
	Result             send.Result
	Verdict            delivery.Verdict
	// LeaseExpired marks the outcome of a lease that ran out. The real one may yet come, and settle a held delivery.
	LeaseExpired bool
}

func (o Outcome) latencyBucket() int {
	if o.LeaseExpired { // how long we took to notice says nothing of the receiver
		return 0
	}
	return delivery.LatencyBucket(o.EndedAt.Sub(o.StartedAt))
}

// historyLimit bounds a row that is replayed without end. The oldest attempts go first.
const historyLimit = 200

// Settle records the outcomes whose claim still holds, and returns their deliveries' keys.
func (s Store) Settle(ctx context.Context, outcomes []Outcome) ([]int64, error) {
	var settled []int64
	err := s.Select(ctx, &settled, `
		UPDATE deliveries d SET
			status = o.status, due_at = from_micros(o.due_at), http_status = o.http_status, error_code = o.error_code, latency_ms = o.latency_ms,
			claim = CASE WHEN o.presumed THEN d.claim END,
			finished_at = CASE WHEN o.status IN ('delivered', 'failed') THEN from_micros(o.ended_at) END,
			history = d.history[greatest(1, cardinality(d.history) + 2 - $1):cardinality(d.history) - (d.status = 'held')::int]
				|| (from_micros(o.started_at), from_micros(o.ended_at), from_micros(o.due_at), d.attempts, o.http_status, o.error_code)::attempt
		FROM unnest($2::text[], $3::bigint[], $4::bigint[], $5::text[], $6::bigint[], $7::bigint[], $8::bigint[], $9::int[], $10::text[], $11::int[], $12::bool[])
			AS o (workspace_id, key, claim, status, started_at, ended_at, due_at, http_status, error_code, latency_ms, presumed)
		WHERE d.workspace_id = o.workspace_id AND d.key = o.key AND d.claim = o.claim
			AND (d.status = 'sending' OR d.status = 'held' AND NOT o.presumed)
		RETURNING d.key`,
		historyLimit,
		texts(outcomes, func(o Outcome) string { return o.WorkspaceID }),
		numbers(outcomes, func(o Outcome) int64 { return o.Key }),
		numbers(outcomes, func(o Outcome) int64 { return o.Claim }),
		texts(outcomes, func(o Outcome) delivery.Status { return o.Verdict.Status }),
		times(outcomes, func(o Outcome) time.Time { return o.StartedAt }),
		times(outcomes, func(o Outcome) time.Time { return o.EndedAt }),
		times(outcomes, func(o Outcome) time.Time { return o.Verdict.DueAt }),
		numbers(outcomes, func(o Outcome) int { return o.Result.Status }),
		texts(outcomes, func(o Outcome) string { return o.Result.Code }),
		numbers(outcomes, Outcome.latencyBucket),
		flags(outcomes, func(o Outcome) bool { return o.LeaseExpired }))
	if err != nil {
		return nil, fmt.Errorf("settle deliveries: %w", err)
	}
	return settled, nil
}
