package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// LastRow returns the highest id in the outbox, or zero if it is empty.
func LastRow(ctx context.Context, db *postgres.DB) (id int64, err error) {
	if err := db.Get(ctx, &id, `SELECT coalesce(max(id), 0) FROM outbox`); err != nil {
		return 0, fmt.Errorf("find the outbox's last row: %w", err)
	}
	return id, nil
}

// Acknowledged reports whether no row up to an id is left, of some topics or else of any.
// Given a workspace, it leaves out the lanes of the others.
func Acknowledged(ctx context.Context, db *postgres.DB, lastRow int64, workspaceID string, topics ...Topic) (acknowledged bool, err error) {
	err = db.Get(ctx, &acknowledged, `
		SELECT NOT EXISTS (
			SELECT FROM outbox WHERE id <= @last_row AND (@topics::text[] IS NULL OR topic = ANY(@topics))
				AND (@workspace::text = '' OR lane IN ('', @prefix::text, @prefix || @workspace)))`,
		postgres.Args{"last_row": lastRow, "topics": pq.Array(topics), "workspace": workspaceID, "prefix": lanePrefix})
	if err != nil {
		return false, fmt.Errorf("look for unacknowledged rows: %w", err)
	}
	return acknowledged, nil
}

// DiscardLane deletes up to limit rows of a workspace's lane that no reader has, and returns how many.
func DiscardLane(ctx context.Context, db *postgres.DB, workspaceID string, now time.Time, limit int) (int64, error) {
	discarded, err := db.Exec(ctx, `
		DELETE FROM outbox WHERE id = ANY(ARRAY(
			SELECT id FROM outbox WHERE topic = @topic AND lane = @lane AND `+isFree+` LIMIT @limit FOR UPDATE SKIP LOCKED))`,
		postgres.Args{"topic": BulkMatches, "lane": BulkMatches.lane(workspaceID), "now": now, "limit": limit})
	if err != nil {
		return 0, fmt.Errorf("discard a lane: %w", err)
	}
	return discarded, nil
}
