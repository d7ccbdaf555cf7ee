package store

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

// ofErasedWorkspace is true if a workspace has been erased since a subscription had a generation.
// Until any has been, that costs one look for a whole statement.
func ofErasedWorkspace(workspaceID, generation string) string {
	return `(EXISTS (SELECT FROM erased_workspaces)
		AND EXISTS (SELECT FROM erased_workspaces x WHERE x.workspace_id = ` + workspaceID + ` AND x.position > ` + generation + ` OFFSET 0))`
}

// BarWorkspace keeps out the workspace's matches from before a position in the change feed, and its revisions from before a time.
func (s Store) BarWorkspace(ctx context.Context, workspaceID string, position int64, at time.Time) error {
	_, err := s.Exec(ctx, `
		INSERT INTO erased_workspaces VALUES ($1, $2, $3)
		ON CONFLICT (workspace_id) DO UPDATE SET position = $2, erased_at = $3`, workspaceID, position, at)
	if err != nil {
		return fmt.Errorf("bar a workspace: %w", err)
	}
	return nil
}

// Erased is what one step has done. First is the lowest key that it found.
type Erased struct{ Found, Removed, First int64 }

// EraseDeliveries deletes up to limit of a workspace's deliveries from a key on, with its own events and the addresses
// that they name. Call it in a transaction. It skips what is locked, and writes no counts, since those are erased too.
func (s Store) EraseDeliveries(ctx context.Context, workspaceID string, from int64, limit int) (erased Erased, err error) {
	const found = `
		WITH found AS (
			SELECT ctid, key, event_key FROM deliveries
			WHERE (workspace_id, key) >= (@workspace, @from) AND workspace_id <= @workspace ORDER BY workspace_id, key LIMIT @limit)`
	args := postgres.Args{"workspace": workspaceID, "from": from, "limit": limit}
	// Only a delivery leads to its event, so none goes before that has.
	events, err := s.Exec(ctx, found+`
		DELETE FROM events WHERE key = ANY(ARRAY(
			SELECT key FROM events WHERE key = ANY(ARRAY(SELECT event_key FROM found)) AND audience = @workspace FOR UPDATE SKIP LOCKED))`, args)
	if err != nil {
		return erased, fmt.Errorf("erase events: %w", err)
	}
	err = s.Get(ctx, &erased, found+`, changed AS (
			DELETE FROM deliveries WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM deliveries d WHERE ctid = ANY(ARRAY(SELECT ctid FROM found))
					AND NOT EXISTS (SELECT FROM events WHERE key = d.event_key AND audience = @workspace OFFSET 0) FOR UPDATE SKIP LOCKED))
			RETURNING workspace_id, key, subscription_id, event_key, line, sent_to, NULL::text AS status, status AS was_status, due_at AS was_due_at
		)`+dequeue+`, left_lines AS (
			DELETE FROM lines WHERE ctid = ANY(ARRAY(
				SELECT (SELECT l.ctid FROM lines l WHERE (l.subscription_id, l.line, l.event_key) = (c.subscription_id, c.line, c.event_key))
				FROM changed c WHERE line <> ''))
		), unaddressed AS (
			DELETE FROM addresses WHERE id = ANY(ARRAY(SELECT DISTINCT sent_to[i] FROM changed, generate_series(2, cardinality(sent_to), 2) AS i))
		)
		SELECT count(*) AS found, (SELECT count(*) FROM changed) AS removed, coalesce(min(key), 0) AS first FROM found`, args)
	if err != nil {
		return erased, fmt.Errorf("erase deliveries: %w", err)
	}
	erased.Removed += events
	return erased, nil
}

// EraseOldEvents looks through up to limit events between two keys, and deletes the workspace's. It finds those
// whose deliveries have been pruned and that are yet to follow. It returns the last key, which is zero at the end.
func (s Store) EraseOldEvents(ctx context.Context, workspaceID string, after, before int64, limit int) (last int64, err error) {
	err = s.Get(ctx, &last, `
		WITH page AS (
			SELECT key, audience FROM events WHERE key > @after AND key < @before ORDER BY key LIMIT @limit
		), removed AS (
			DELETE FROM events WHERE key = ANY(ARRAY(SELECT key FROM page WHERE audience = @workspace))
		)
		SELECT coalesce(max(key), 0) FROM page`, postgres.Args{"workspace": workspaceID, "after": after, "before": before, "limit": limit})
	if err != nil {
		return 0, fmt.Errorf("erase old events: %w", err)
	}
	return last, nil
}

// ForgetErasedEvents deletes what stays of up to limit of a workspace's erased events, and returns how many.
func (s Store) ForgetErasedEvents(ctx context.Context, workspaceID string, limit int) (int64, error) {
	removed, err := s.Exec(ctx, `
		WITH found AS (SELECT key FROM erased_events WHERE audience = $1 LIMIT $2),
		removed AS (DELETE FROM events WHERE key = ANY(ARRAY(TABLE found)))
		DELETE FROM erased_events WHERE key = ANY(ARRAY(TABLE found))`, workspaceID, limit)
	if err != nil {
		return 0, fmt.Errorf("forget erased events: %w", err)
	}
	return removed, nil
}

// LeaveClaims takes a workspace's deliveries out of up to limit claims, which it may share with others, and returns how many.
func (s Store) LeaveClaims(ctx context.Context, workspaceID string, limit int) (int64, error) {
	left, err := s.Exec(ctx, `
		UPDATE claims SET (workspace_ids, keys) = (
			SELECT coalesce(array_agg(workspace_id), '{}'), coalesce(array_agg(key), '{}')
			FROM unnest(workspace_ids, keys) AS r (workspace_id, key) WHERE workspace_id <> $1)
		WHERE ctid = ANY(ARRAY(SELECT ctid FROM claims WHERE $1 = ANY(workspace_ids) LIMIT $2 FOR UPDATE SKIP LOCKED))`, workspaceID, limit)
	if err != nil {
		return 0, fmt.Errorf("take a workspace out of claims: %w", err)
	}
	return left, nil
}

// EraseSubscriptions deletes the rows that name only a subscription, and returns how many.
func (s Store) EraseSubscriptions(ctx context.Context, ids []string) (removed int64, err error) {
	err = s.Get(ctx, &removed, `
		WITH health AS (DELETE FROM health WHERE subscription_id = ANY($1) RETURNING 1),
		intents AS (DELETE FROM pause_intents WHERE subscription_id = ANY($1) RETURNING 1),
		recoveries AS (DELETE FROM recoveries WHERE workspace_id = '' AND progress ->> 'subscription_id' = ANY($1) RETURNING 1)
		SELECT count(*) FROM (TABLE health UNION ALL TABLE intents UNION ALL TABLE recoveries) AS removed`, pq.StringArray(ids))
	if err != nil {
		return 0, fmt.Errorf("erase the state of subscriptions: %w", err)
	}
	return removed, nil
}

// EraseOldAddresses looks through up to limit of the addresses that earlier releases stored, after an id, and deletes those of some
// subscriptions. They name no owner, so each subscription is tried on each. It returns the last id, which is zero at the end.
func (s Store) EraseOldAddresses(ctx context.Context, subscriptionIDs []string, after int64, limit int) (last int64, err error) {
	var page []struct {
		ID  int64
		URL string
	}
	err = s.Select(ctx, &page, `SELECT id, url FROM addresses WHERE workspace_id = '' AND id > $1 ORDER BY id LIMIT $2`, after, limit)
	if err != nil || len(page) == 0 {
		return 0, err
	}
	var owned pq.Int64Array
	for _, address := range page {
		for _, id := range subscriptionIDs {
			if delivery.NewAddress(id, address.URL).ID == address.ID {
				owned = append(owned, address.ID)
			}
		}
	}
	if _, err := s.Exec(ctx, `DELETE FROM addresses WHERE id = ANY($1)`, owned); err != nil {
		return 0, fmt.Errorf("erase addresses: %w", err)
	}
	return page[len(page)-1].ID, nil
}
