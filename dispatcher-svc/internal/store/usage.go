package store

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// addToUsage ends an INSERT INTO usage AS u. A new day starts the count again; a clock that lags does not.
const addToUsage = `ON CONFLICT (workspace_id) DO UPDATE
	SET events = excluded.events + CASE WHEN excluded.day > u.day THEN 0 ELSE u.events END, day = greatest(u.day, excluded.day)`

// AddUsage counts more events for each workspace, and returns how many each then has today.
// The rows stay locked until the transaction ends.
func (s Store) AddUsage(ctx context.Context, now time.Time, events int64, workspaceIDs ...string) (map[string]int64, error) {
	var rows []struct {
		WorkspaceID string `db:"workspace_id"`
		Events      int64  `db:"events"`
	}
	err := s.Select(ctx, &rows, `
		INSERT INTO usage AS u SELECT DISTINCT id COLLATE "C", $2::timestamptz::date, $3::bigint FROM unnest($1::text[]) AS id ORDER BY 1
		`+addToUsage+` RETURNING workspace_id, events`, pq.Array(workspaceIDs), now, events)
	if err != nil {
		return nil, fmt.Errorf("count events against the quota: %w", err)
	}
	used := make(map[string]int64, len(rows))
	for _, row := range rows {
		used[row.WorkspaceID] = row.Events
	}
	return used, nil
}

// Usage returns how many events a workspace has been counted for today.
func (s Store) Usage(ctx context.Context, now time.Time, workspaceID string) (events int64, err error) {
	err = s.Get(ctx, &events, `SELECT coalesce(max(events), 0) FROM usage WHERE workspace_id = $1 AND day >= $2::timestamptz::date`, workspaceID, now)
	if err != nil {
		return 0, fmt.Errorf("read the day's usage: %w", err)
	}
	return events, nil
}

// Share is an event as one workspace gets it: the unit that the daily quota counts.
type Share struct {
	WorkspaceID string `db:"workspace_id"`
	EventKey    int64  `db:"event_key"`
}

// QuotaDecisions says of each share that the quota has met whether it was counted (true) or refused (false).
func (s Store) QuotaDecisions(ctx context.Context, shares []Share) (map[Share]bool, error) {
	var rows []struct {
		Share
		Counted bool `db:"counted"`
	}
	err := s.Select(ctx, &rows, `
		SELECT workspace_id, event_key, bool_or(admitted) AS counted
		FROM (SELECT DISTINCT * FROM @shares) s JOIN deliveries USING (workspace_id, event_key)
		WHERE admitted OR over_quota
		GROUP BY workspace_id, event_key`,
		postgres.Args{"shares": postgres.TableOf(shares,
			postgres.Text("workspace_id", func(s Share) string { return s.WorkspaceID }),
			postgres.Int("event_key", func(s Share) int64 { return s.EventKey }))})
	if err != nil {
		return nil, fmt.Errorf("read which events are counted: %w", err)
	}
	decisions := make(map[Share]bool, len(rows))
	for _, row := range rows {
		decisions[row.Share] = row.Counted
	}
	return decisions, nil
}
