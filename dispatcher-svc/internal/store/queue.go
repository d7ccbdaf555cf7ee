package store

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

const queuedColumns = `workspace_id, key, subscription_id, event_key, weight, due_at`

// Waiting is a pending delivery, with what decides whether it is still wanted.
type Waiting struct {
	delivery.Queued
	Generation int64 `db:"generation"`
	Superseded bool  `db:"superseded"`
	Erased     bool  `db:"erased"`
	Behind     bool  `db:"behind"`
}

// waitingColumns are those of a delivery d.
var waitingColumns = queuedColumns + `, generation, ` + behind + ` AS behind, ` + isErased(`d.event_key`) + ` AS erased,
	EXISTS (SELECT FROM events e WHERE e.key = event_key AND ` + superseded + `) AS superseded`

// Facts returns what the row says of whether it may be sent.
func (w Waiting) Facts() delivery.Facts {
	return delivery.Facts{Generation: w.Generation, DueAt: w.DueAt, Superseded: w.Superseded, Erased: w.Erased, Behind: w.Behind}
}

// StillPending returns those of the deliveries that are pending, by key.
func (s Store) StillPending(ctx context.Context, refs []delivery.Ref) (map[int64]Waiting, error) {
	var rows []Waiting
	err := s.Select(ctx, &rows, `
		SELECT `+waitingColumns+` FROM @refs JOIN deliveries d USING (workspace_id, key) WHERE status = 'pending'`, postgres.Args{"refs": byRef(refs)})
	if err != nil {
		return nil, fmt.Errorf("read pending deliveries: %w", err)
	}
	pending := make(map[int64]Waiting, len(rows))
	for _, row := range rows {
		pending[row.Key] = row
	}
	return pending, nil
}

// Due returns up to limit of a subscription's deliveries that are due, earliest first.
func (s Store) Due(ctx context.Context, subscriptionID string, now time.Time, limit int) (due []Waiting, err error) {
	err = s.Select(ctx, &due, `
		SELECT `+waitingColumns+`
		FROM (SELECT workspace_id, key FROM queue WHERE subscription_id = $1 AND due_at <= $2 ORDER BY due_at, key LIMIT $3) q
		JOIN deliveries d USING (workspace_id, key) ORDER BY due_at, key`, subscriptionID, now, limit)
	if err != nil {
		return nil, fmt.Errorf("read the deliveries that are due: %w", err)
	}
	return due, nil
}

// Earliest returns up to limit pending deliveries of each subscription, in the order in which they are due.
func (s Store) Earliest(ctx context.Context, subscriptionIDs []string, limit int) (map[string][]delivery.Queued, error) {
	var rows []delivery.Queued
	err := s.Select(ctx, &rows, `
		SELECT q.* FROM unnest($1::text[]) AS s (id),
		LATERAL (SELECT `+queuedColumns+` FROM queue WHERE subscription_id = s.id ORDER BY due_at, key LIMIT $2) q`,
		pq.Array(subscriptionIDs), limit)
	if err != nil {
		return nil, fmt.Errorf("read the queue: %w", err)
	}
	earliest := map[string][]delivery.Queued{}
	for _, row := range rows {
		earliest[row.SubscriptionID] = append(earliest[row.SubscriptionID], row)
	}
	return earliest, nil
}

// Heads returns the earliest pending delivery of up to limit subscriptions whose
// id is after the given one. It skips through the index, so a backlog costs nothing.
func (s Store) Heads(ctx context.Context, after string, limit int) ([]delivery.Queued, error) {
	var heads []delivery.Queued
	err := s.Select(ctx, &heads, `
		WITH RECURSIVE heads AS (
			(SELECT `+queuedColumns+` FROM queue WHERE subscription_id > $1 ORDER BY subscription_id, due_at, key LIMIT 1)
			UNION ALL
			SELECT q.* FROM heads h, LATERAL (
				SELECT `+queuedColumns+` FROM queue WHERE subscription_id > h.subscription_id ORDER BY subscription_id, due_at, key LIMIT 1) q
		)
		SELECT * FROM heads LIMIT $2`, after, limit)
	if err != nil {
		return nil, fmt.Errorf("read the heads of the queue: %w", err)
	}
	return heads, nil
}

// Backlog is what waits for one subscription.
type Backlog struct {
	Pending  int64     `db:"pending"`
	OldestAt time.Time `db:"oldest_at"`
}

// Backlog counts a subscription's pending deliveries.
func (s Store) Backlog(ctx context.Context, workspaceID, subscriptionID string) (backlog Backlog, err error) {
	err = s.Get(ctx, &backlog, `
		SELECT pending, or_zero((SELECT created_at FROM deliveries WHERE workspace_id = $1 AND key = oldest)) AS oldest_at
		FROM (SELECT count(*) AS pending, min(key) AS oldest FROM queue WHERE subscription_id = $2) q`, workspaceID, subscriptionID)
	if err != nil {
		return backlog, fmt.Errorf("count a backlog: %w", err)
	}
	return backlog, nil
}
