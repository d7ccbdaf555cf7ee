// Package retention bounds the dispatcher's history. It works in small steps, so that sending never waits for it.
package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"
	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
)

const (
	// giveUpAfter is how long a delivery may stay unfinished.
	giveUpAfter = 30 * 24 * time.Hour
	step        = 1000
	stepPause   = 10 * time.Millisecond
	// longestRest is the time between passes, unless the retention is shorter.
	longestRest = 5 * time.Minute
)

// Pruner removes finished deliveries after Retention, and then the events that nothing needs.
type Pruner struct {
	DB        *postgres.DB
	Retention time.Duration
	Now       func() time.Time
	Log       *zap.Logger
}

// Run prunes until ctx ends.
func (p Pruner) Run(ctx context.Context) error {
	return loop.ByClock(min(longestRest, p.Retention/4), p.Now, p.Log, "prune deliveries", func(ctx context.Context, now time.Time) error {
		return errors.Join(p.pruneDeliveries(ctx, now), p.pruneEvents(ctx, now), p.pruneSources(ctx, now))
	})(ctx)
}

// pruneDeliveries walks the deliveries of old events. An event's key is its time, and no delivery is older than its event.
func (p Pruner) pruneDeliveries(ctx context.Context, now time.Time) error {
	type row struct {
		delivery.Ref
		EventKey       int64  `db:"event_key"`
		SubscriptionID string `db:"subscription_id"`
	}
	for last := (row{}); ; {
		var page []row
		err := p.DB.Select(ctx, &page, `
			SELECT event_key, workspace_id, subscription_id, key FROM deliveries
			WHERE (event_key, workspace_id, subscription_id) > ($1, $2, $3) AND event_key < $4
			ORDER BY event_key, workspace_id, subscription_id LIMIT $5`,
			last.EventKey, last.WorkspaceID, last.SubscriptionID, now.Add(-min(p.Retention, giveUpAfter)).UnixMicro(), step)
		if err != nil || len(page) == 0 {
			return err
		}
		workspaceIDs, keys := make(pq.StringArray, len(page)), make(pq.Int64Array, len(page))
		for i, r := range page {
			workspaceIDs[i], keys[i], last = r.WorkspaceID, r.Key, r
		}
		_, err = p.DB.Exec(ctx, `
			WITH page AS (
				SELECT * FROM unnest($1::text[], $2::bigint[]) AS r (workspace_id, key)
			), too_old AS (
				UPDATE deliveries d SET status = 'failed', error_code = $6, finished_at = $3, due_at = NULL, claim = NULL FROM page
				WHERE d.workspace_id = page.workspace_id AND d.key = page.key AND d.status IN ('pending', 'held') AND d.created_at < $4
			)
			DELETE FROM deliveries d USING page WHERE d.workspace_id = page.workspace_id AND d.key = page.key AND d.finished_at < $5`,
			workspaceIDs, keys, now, now.Add(-giveUpAfter), now.Add(-p.Retention), delivery.CodeTooOld)
		if err != nil {
			return fmt.Errorf("prune deliveries: %w", err)
		}
		if len(page) < step || !loop.Sleep(ctx, stepPause) {
			return ctx.Err()
		}
	}
}

func (p Pruner) pruneEvents(ctx context.Context, now time.Time) error {
	for after := int64(0); ; {
		err := p.DB.Get(ctx, &after, `
			WITH page AS (
				SELECT key FROM events WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3
			), pruned AS (
				DELETE FROM events e USING page WHERE e.key = page.key AND NOT EXISTS (SELECT FROM deliveries WHERE event_key = e.key)
			)
			SELECT coalesce(max(key), 0) FROM page`, after, now.Add(-p.Retention).UnixMicro(), step)
		if err != nil {
			return fmt.Errorf("prune events: %w", err)
		}
		if after == 0 || !loop.Sleep(ctx, stepPause) {
			return ctx.Err()
		}
	}
}

// pruneSources forgets a revision once no delivery that it superseded can be left.
func (p Pruner) pruneSources(ctx context.Context, now time.Time) error {
	return p.DB.DeleteInSteps(ctx, `
		DELETE FROM sources WHERE source = ANY(ARRAY(SELECT source FROM sources WHERE revised_at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED))`,
		now.Add(-giveUpAfter-2*p.Retention))
}
