// Package erase owns the matcher's part in erasing workspaces and events.
package erase

import (
	"context"
	"slices"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Steps returns the steps that erase a workspace. Whatever makes rows goes before the rows that it makes.
func Steps(db *postgres.DB, subscriptions peerv1.ErasureJobServiceClient, replies *idempotency.Replies, now func() time.Time) []erasure.Step {
	return slices.Concat([]erasure.Step{
		// The back-fills move on only behind a fence, so every batch that knew the workspace is then stored or refused.
		erasure.Await(db, "await the feed", `SELECT position >= @position FROM backfill_feed`),
		erasure.Delete(db, "deferred", `workspace_id = @workspace`),
		// By id, since those that the first release stored name no workspace.
		erasure.BySubscription("delete back-fills", subscriptions, func(ctx context.Context, job *erasure.Job, ids []string) error {
			removed, err := db.Exec(ctx, `DELETE FROM backfills WHERE subscription_id = ANY($1)`, pq.StringArray(ids))
			job.Removed += removed
			return err
		}),
		erasure.AwaitWriters(db, "watches"),
		erasure.Delete(db, "watches", `workspace_id = @workspace`),
		// A scan that finds no watches ends by itself, and releases its snapshots.
		erasure.Await(db, "await the scans of watches", `SELECT NOT EXISTS (SELECT FROM watch_scans WHERE workspace_id = @workspace)`),
		erasure.Repeat("discard the lane", func(ctx context.Context, workspaceID string, limit int) (int64, error) {
			return outbox.DiscardLane(ctx, db, workspaceID, now(), limit)
		}),
		erasure.DeleteByKey(db, "events", "audience"),
		erasure.Delete(db, "sources", erasure.SourceOfWorkspace),
	}, erasure.Replies(db, replies), erasure.DrainOutbox(db))
}
