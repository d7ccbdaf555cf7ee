package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
)

const (
	// giveUpAfter is how long a delivery may stay unfinished.
	giveUpAfter = 30 * 24 * time.Hour
	pruneStep   = 1000
	prunePause  = 10 * time.Millisecond
)

// Prune removes the deliveries that finished longer ago than the retention, and then
// what nothing needs any more. It works in small steps, so that sending never waits for it.
func (s Store) Prune(ctx context.Context, now time.Time, retention time.Duration) error {
	return errors.Join(s.pruneDeliveries(ctx, now, retention), s.pruneErased(ctx, now, retention),
		s.pruneEvents(ctx, now.Add(-retention)), s.pruneAddresses(ctx, now, retention),
		// A revision is forgotten once no delivery that it superseded can be left.
		s.DeleteInSteps(ctx, `
			DELETE FROM sources WHERE source = ANY(ARRAY(SELECT source FROM sources WHERE revised_at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED))`,
			now.Add(-giveUpAfter-2*retention)))
}

var giveUp = `WITH ` + update(
	`status = 'failed', error_code = @code, finished_at = @now, due_at = NULL, claim = NULL`,
	`d.status IN ('pending', 'held') AND d.created_at < @created_before`,
) + dequeue + moveLines + count + ` SELECT`

const deleteFinished = `
	WITH changed AS (
		DELETE FROM deliveries d USING @changes
		WHERE d.workspace_id = changes.workspace_id AND d.key = changes.key AND d.finished_at < @finished_before
		RETURNING ` + changedColumns + `, NULL::text AS status, NULL::text AS error_code, NULL::int AS latency_ms,
			d.status AS was_status, d.error_code AS was_error_code, d.latency_ms AS was_latency_ms
	)` + count + ` SELECT`

// pruneDeliveries walks the deliveries of old events. An event's key is its time, and no delivery is older than its event.
func (s Store) pruneDeliveries(ctx context.Context, now time.Time, retention time.Duration) error {
	for last := (delivery.Queued{}); ; {
		var page []delivery.Queued
		err := s.Select(ctx, &page, `
			SELECT event_key, workspace_id, subscription_id, key FROM deliveries
			WHERE (event_key, workspace_id, subscription_id) > (@event, @workspace, @subscription) AND event_key < @before
			ORDER BY event_key, workspace_id, subscription_id LIMIT @limit`,
			postgres.Args{
				"event": last.EventKey, "workspace": last.WorkspaceID, "subscription": last.SubscriptionID,
				"before": now.Add(-min(retention, giveUpAfter)).UnixMicro(), "limit": pruneStep,
			})
		if err != nil || len(page) == 0 {
			return err
		}
		args := postgres.Args{
			"changes": byRef(page), "now": now, "code": delivery.CodeTooOld,
			"created_before": now.Add(-giveUpAfter), "finished_before": now.Add(-retention),
		}
		for _, statement := range []string{deleteFinished, giveUp} {
			if _, err := s.Exec(ctx, statement, args); err != nil {
				return fmt.Errorf("prune deliveries: %w", err)
			}
		}
		if last = page[len(page)-1]; len(page) < pruneStep || !loop.Sleep(ctx, prunePause) {
			return ctx.Err()
		}
	}
}

func (s Store) pruneEvents(ctx context.Context, before time.Time) error {
	for after := int64(0); ; {
		err := s.Get(ctx, &after, `
			WITH page AS (
				SELECT key FROM events WHERE key > @after AND key < @before ORDER BY key LIMIT @limit
			), pruned AS (
				DELETE FROM events e USING page WHERE e.key = page.key AND NOT EXISTS (SELECT FROM deliveries WHERE event_key = e.key)
					AND NOT `+isErased(`e.key`)+`
			)
			SELECT coalesce(max(key), 0) FROM page`, postgres.Args{"after": after, "before": before.UnixMicro(), "limit": pruneStep})
		if err != nil {
			return fmt.Errorf("prune events: %w", err)
		}
		if after == 0 || !loop.Sleep(ctx, prunePause) {
			return ctx.Err()
		}
	}
}
