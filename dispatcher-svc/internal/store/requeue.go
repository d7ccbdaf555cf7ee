package store

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

var requeue = `WITH ` + update(
	`status = 'pending', finished_at = NULL, claim = NULL, line = CASE WHEN d.status = 'pending' THEN d.line ELSE c.line END,
		due_at = CASE WHEN d.status <> 'pending' AND c.line <> '' THEN `+inLine+` ELSE least(d.due_at, @due_at) END,
		admitted = true, over_quota = false, error_code = CASE WHEN d.over_quota THEN '' ELSE d.error_code END,
		earlier_attempts = CASE WHEN d.status = 'pending' THEN d.earlier_attempts ELSE d.attempts END,
		extra_attempts = CASE WHEN d.status = 'pending' THEN d.extra_attempts END,
		extra_attempt = CASE WHEN d.status = 'pending' THEN d.extra_attempt END,
		replays = d.replays + (d.status <> 'pending')::int`,
	`d.status = c.status AND d.replays = c.replays AND d.status <> 'sending' AND d.due_at IS DISTINCT FROM `+inLine+` AND NOT `+isErased(`d.event_key`),
) + enqueue + reschedule + moveLines + count + ` SELECT ` + queuedColumns + ` FROM changed`

// Requeue makes deliveries due, if they are still as they were read, and returns
// those that were. A pending one goes on with its cycle; any other begins a new one, which counts as a replay,
// and waits for its turn in the record's Line. One that is waiting for its turn already cannot be hurried.
func (s Store) Requeue(ctx context.Context, dueAt time.Time, records []Record) ([]delivery.Queued, error) {
	var queued []delivery.Queued
	err := s.Select(ctx, &queued, requeue, postgres.Args{"due_at": dueAt, "changes": byRef(records,
		postgres.Text("status", func(r Record) delivery.Status { return r.Status }),
		postgres.Text("line", func(r Record) string { return r.Line }),
		postgres.Int("replays", func(r Record) int { return r.Replays }),
	)})
	if err != nil {
		return nil, fmt.Errorf("requeue deliveries: %w", err)
	}
	return queued, nil
}

// The extra attempt is known by its number, which a claim that is given back leaves unspent.
var addExtraAttempt = `WITH ` + update(
	`due_at = @now, resume_at = d.due_at, extra_attempt = d.attempts + 1, extra_attempts = coalesce(d.extra_attempts, 0) + 1, replays = d.replays + 1`,
	`d.status = 'pending' AND d.replays = c.replays AND d.due_at > @now AND d.due_at < `+inLine+` AND d.extra_attempt IS DISTINCT FROM d.attempts + 1`,
) + reschedule + ` SELECT ` + queuedColumns + ` FROM changed`

// AddExtraAttempt makes a delivery that waits for a retry due now, for one attempt outside its schedule, which
// counts as a replay. It returns the delivery, or none if that has changed since it was read or has such an attempt coming.
func (s Store) AddExtraAttempt(ctx context.Context, now time.Time, record Record) (queued []delivery.Queued, err error) {
	err = s.Select(ctx, &queued, addExtraAttempt, postgres.Args{"now": now, "changes": byRef([]Record{record},
		postgres.Int("replays", func(r Record) int { return r.Replays }))})
	if err != nil {
		return nil, fmt.Errorf("add an extra attempt: %w", err)
	}
	return queued, nil
}

var resolve = `WITH ` + update(
	`status = @status, finished_at = @now, claim = NULL, error_code = CASE WHEN @status = 'delivered' THEN '' ELSE d.error_code END`,
	`d.status = 'held'`,
) + moveLines + count + ` SELECT EXISTS (SELECT FROM changed)`

// Resolve ends a held delivery as delivered or failed. It reports whether it was still held.
func (s Store) Resolve(ctx context.Context, now time.Time, ref delivery.Ref, status delivery.Status) (resolved bool, err error) {
	if err := s.Get(ctx, &resolved, resolve, postgres.Args{"status": status, "now": now, "changes": byRef([]delivery.Ref{ref})}); err != nil {
		return false, fmt.Errorf("resolve a delivery: %w", err)
	}
	return resolved, nil
}
