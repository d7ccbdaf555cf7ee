package backfill

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// job is an unfinished back-fill, as it stood when its turn began.
type job struct {
	SubscriptionID string `db:"subscription_id"`
	Position       int64
	BeforeKey      int64 `db:"before_key"`
	Found          pq.Int64Array
}

// nextJob returns nil if all are finished or parked. It sends the job to the back of the line
// at once, so that one that keeps failing holds up no other.
func nextJob(ctx context.Context, db *postgres.DB) (*job, error) {
	var jobs []*job
	err := db.Select(ctx, &jobs, `
		UPDATE backfills SET turn = nextval('backfill_turns')
		WHERE subscription_id = (
			SELECT subscription_id FROM backfills WHERE turn IS NOT NULL AND parked_in IS NULL ORDER BY turn LIMIT 1 FOR UPDATE SKIP LOCKED)
		RETURNING subscription_id, position, before_key, found`)
	if err != nil {
		return nil, fmt.Errorf("take the next back-fill: %w", err)
	}
	if len(jobs) == 0 {
		return nil, nil
	}
	return jobs[0], nil
}

// unchanged holds for a job that no other replica has moved on, and no newer request has replaced.
const unchanged = `subscription_id = $1 AND position = $2 AND before_key = $3 AND turn IS NOT NULL`

func (j *job) saveProgress(ctx context.Context, db *postgres.DB, beforeKey int64, found []int64) error {
	_, err := db.Exec(ctx, `UPDATE backfills SET before_key = $4, found = coalesce($5::bigint[], '{}') WHERE `+unchanged,
		j.SubscriptionID, j.Position, j.BeforeKey, beforeKey, pq.Int64Array(found))
	if err != nil {
		return fmt.Errorf("save the back-fill of %s: %w", j.SubscriptionID, err)
	}
	return nil
}

// park takes the job out of line until the feed brings a change to its subscription or workspace. If the
// feed has been followed past readAt, that change may have gone by already, so the job stays for another turn.
func (j *job) park(ctx context.Context, db *postgres.DB, workspaceID string, readAt int64) error {
	_, err := db.Exec(ctx, `UPDATE backfills SET parked_in = $4 WHERE (SELECT position FROM backfill_feed FOR SHARE) <= $5 AND `+unchanged,
		j.SubscriptionID, j.Position, j.BeforeKey, workspaceID, readAt)
	if err != nil {
		return fmt.Errorf("park the back-fill of %s: %w", j.SubscriptionID, err)
	}
	return nil
}

// finish reports whether it was this call that ended the job.
func (j *job) finish(ctx context.Context, db *postgres.DB) (bool, error) {
	ended, err := db.Exec(ctx, `UPDATE backfills SET turn = NULL, found = DEFAULT, parked_in = NULL WHERE `+unchanged,
		j.SubscriptionID, j.Position, j.BeforeKey)
	if err != nil {
		return false, fmt.Errorf("finish the back-fill of %s: %w", j.SubscriptionID, err)
	}
	return ended > 0, nil
}
