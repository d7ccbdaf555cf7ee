package store

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

// Attempt is how an attempt ended, and what follows.
type Attempt struct {
	delivery.Queued
	Claim              int64
	StartedAt, EndedAt time.Time
	Outcome            delivery.Outcome
	Next               delivery.State
	// LeaseExpired marks the outcome of a lease that ran out. The real one may yet come, and settle a held delivery.
	LeaseExpired bool
	// SentTo is nil if it went nowhere, or if that is not known.
	SentTo *delivery.Address
}

func (a *Attempt) addressID() int64 {
	if a.SentTo == nil {
		return 0
	}
	return a.SentTo.ID
}

func (a *Attempt) latencyBucket() int {
	if a.LeaseExpired { // how long we took to notice says nothing of the receiver
		return 0
	}
	return delivery.LatencyBucket(a.EndedAt.Sub(a.StartedAt))
}

// historyLimit bounds a row that is replayed without end. The oldest attempts go first.
const historyLimit = 200

// ResponseLimit is lower, since a kept answer is large.
const ResponseLimit = 20

// The real outcome of a held delivery replaces the attempt that its expired lease left.
var settle = `WITH ` + update(
	`status = c.status, due_at = c.due_at, http_status = c.http_status, error_code = c.error_code, latency_ms = c.latency_ms,
		claim = CASE WHEN c.lease_expired THEN d.claim END,
		finished_at = CASE WHEN c.status IN ('delivered', 'failed') THEN c.ended_at END,
		history = d.history[greatest(1, cardinality(d.history) + 2 - @history_limit):cardinality(d.history) - (d.status = 'held')::int]
			|| (c.started_at, c.ended_at, c.due_at, d.attempts, c.http_status, c.error_code)::attempt,
		sent_to = CASE WHEN c.address = 0 THEN d.sent_to
			ELSE d.sent_to[greatest(1, cardinality(d.sent_to) + 3 - 2 * @history_limit):] || ARRAY[d.attempts, c.address] END,
		error_details = CASE WHEN c.error_detail = '' THEN d.error_details
			ELSE d.error_details[greatest(1, cardinality(d.error_details) + 2 - @history_limit):]
				|| (c.ended_at, d.attempts, c.error_detail)::attempt_detail END,
		responses = CASE WHEN c.response IS NULL OR `+isErased(`d.event_key`)+` THEN d.responses
			ELSE d.responses[greatest(1, cardinality(d.responses) + 2 - @response_limit):]
				|| (c.ended_at, d.attempts, convert_from(c.response, 'UTF8'))::attempt_detail END`,
	`d.claim = c.claim AND (d.status = 'sending' OR d.status = 'held' AND NOT c.lease_expired)`,
) + enqueue + moveLines + count + ` SELECT array_agg(key) FROM changed`

// Settle records the attempts whose claim still holds, and returns their deliveries' keys.
func (s Store) Settle(ctx context.Context, attempts []*Attempt) ([]int64, error) {
	var settled pq.Int64Array
	err := s.Get(ctx, &settled, settle, postgres.Args{"history_limit": historyLimit, "response_limit": ResponseLimit, "changes": byRef(attempts,
		postgres.Int("claim", func(a *Attempt) int64 { return a.Claim }),
		postgres.Text("status", func(a *Attempt) delivery.Status { return a.Next.Status }),
		postgres.Time("started_at", func(a *Attempt) time.Time { return a.StartedAt }),
		postgres.Time("ended_at", func(a *Attempt) time.Time { return a.EndedAt }),
		postgres.Time("due_at", func(a *Attempt) time.Time { return a.Next.DueAt }),
		postgres.Int("http_status", func(a *Attempt) int { return a.Outcome.Status }),
		postgres.Text("error_code", func(a *Attempt) string { return a.Outcome.Code }),
		postgres.Text("error_detail", func(a *Attempt) string { return a.Outcome.ErrorDetail() }),
		postgres.Bytes("response", func(a *Attempt) []byte { return a.Outcome.ResponseText() }),
		postgres.Int("address", (*Attempt).addressID),
		postgres.Int("latency_ms", (*Attempt).latencyBucket),
		postgres.Bool("lease_expired", func(a *Attempt) bool { return a.LeaseExpired }),
	)})
	if err != nil {
		return nil, fmt.Errorf("settle deliveries: %w", err)
	}
	return settled, nil
}
