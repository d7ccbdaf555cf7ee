package erasure

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// StepRows bounds the rows that one run of a step deals with.
const StepRows = 500

// SourceOfWorkspace is the condition on a source of revisions, which is its audience, a slash and a subject. A zero follows the slash.
const SourceOfWorkspace = `source >= @workspace || '/' AND source < @workspace || '0'`

// Result is what one run of a step leaves to do.
type Result int

// The results.
const (
	// More runs the step again.
	More Result = iota
	// Waiting runs it again after a pause, since it depends on other work.
	Waiting
	Done
)

// Step removes one kind of thing, a little in each run.
type Step struct {
	// Name is stored with the job, and is unique among a service's steps.
	Name string
	// Run is called in the transaction that saves the job, whose Cursor and Removed it may change.
	Run func(ctx context.Context, job *Job) (Result, error)
}

// Count adds to the job what a run has removed of the rows that it found, and returns what follows from that.
// Only finding none ends a step: whoever holds a row that could not be removed may be writing another.
func (j *Job) Count(found, removed int64) Result {
	switch j.Removed += removed; {
	case found == 0:
		return Done
	case removed == 0:
		return Waiting
	default:
		return More
	}
}

// Delete returns the step that deletes a table's rows which meet a condition on @workspace.
func Delete(db *postgres.DB, table, condition string) Step {
	return deleteFound(db, table, condition, `SELECT ctid, 0 AS key FROM `+table+` WHERE `+condition)
}

// DeleteByKey is Delete for a large table with an index on (column, key), where column holds the
// workspace's id. It keeps its place, so that it need not pass over all that it has deleted.
func DeleteByKey(db *postgres.DB, table, column string) Step {
	return deleteFound(db, table, column, `
		SELECT ctid, key FROM `+table+` WHERE (`+column+`, key) >= (@workspace, @cursor) AND `+column+` <= @workspace ORDER BY `+column+`, key`)
}

// deleteFound skips locked rows, so that it never holds some while it waits for others.
func deleteFound(db *postgres.DB, table, which, query string) Step {
	statement := `
		WITH found AS (` + query + ` LIMIT @limit), removed AS (
			DELETE FROM ` + table + ` WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM ` + table + ` WHERE ctid = ANY(ARRAY(SELECT ctid FROM found)) FOR UPDATE SKIP LOCKED))
			RETURNING 1
		)
		SELECT count(*) AS found, (SELECT count(*) FROM removed) AS removed, coalesce(min(key), 0) AS first FROM found`
	return Step{Name: "delete " + table + " by " + which, Run: func(ctx context.Context, job *Job) (Result, error) {
		var rows struct{ Found, Removed, First int64 }
		err := db.Get(ctx, &rows, statement, postgres.Args{"workspace": job.WorkspaceID, "cursor": job.Cursor, "limit": StepRows})
		job.Cursor = rows.First
		return job.Count(rows.Found, rows.Removed), err
	}}
}

// Repeat returns the step that calls remove until that finds nothing.
func Repeat(name string, remove func(ctx context.Context, workspaceID string, limit int) (int64, error)) Step {
	return Step{Name: name, Run: func(ctx context.Context, job *Job) (Result, error) {
		removed, err := remove(ctx, job.WorkspaceID, StepRows)
		return job.Count(removed, removed), err
	}}
}

// Await returns the step that waits until a query gives true. It may use @workspace and @position.
func Await(db *postgres.DB, name, query string) Step {
	return Step{Name: name, Run: func(ctx context.Context, job *Job) (Result, error) {
		var holds bool
		if err := db.Get(ctx, &holds, query, postgres.Args{"workspace": job.WorkspaceID, "position": job.Position}); err != nil || !holds {
			return Waiting, err
		}
		return Done, nil
	}}
}

// AwaitWriters returns the step that waits for the transactions which are writing to a table.
func AwaitWriters(db *postgres.DB, table string) Step {
	return Step{Name: "await the writers of " + table, Run: func(ctx context.Context, _ *Job) (Result, error) {
		return Done, db.AwaitWriters(ctx, table)
	}}
}

// BySubscription returns the step that passes the ids of the workspace's subscriptions to remove, a page at a time.
func BySubscription(name string, subscriptions peerv1.ErasureJobServiceClient, remove func(ctx context.Context, job *Job, ids []string) error) Step {
	return Step{Name: name, Run: func(ctx context.Context, job *Job) (Result, error) {
		page, err := subscriptions.ListErasedSubscriptions(ctx, &peerv1.ListErasedSubscriptionsRequest{WorkspaceId: job.WorkspaceID, After: job.Cursor})
		if err != nil {
			return Waiting, fmt.Errorf("list the subscriptions: %w", err)
		}
		if job.Cursor = page.GetAfter(); page.GetMore() {
			return More, remove(ctx, job, page.GetIds())
		}
		return Done, remove(ctx, job, page.GetIds())
	}}
}

// Replies returns the steps that remove the stored replies which concern the workspace.
func Replies(db *postgres.DB, replies *idempotency.Replies) []Step {
	return []Step{AwaitWriters(db, "idempotent_replies"), Repeat("erase replies", replies.EraseWorkspace)}
}

// DrainOutbox returns the steps that end a writing service's part. Its rows mix workspaces, so they are
// left to their readers, which erase later. Once all are acknowledged, nothing more is on its way to those.
func DrainOutbox(db *postgres.DB) []Step {
	return []Step{AwaitWriters(db, "outbox"), {Name: "drain the outbox", Run: func(ctx context.Context, job *Job) (_ Result, err error) {
		if job.Cursor == 0 {
			if job.Cursor, err = outbox.LastRow(ctx, db); err != nil {
				return Waiting, err
			}
		}
		if acknowledged, err := outbox.Acknowledged(ctx, db, job.Cursor, job.WorkspaceID); err != nil || !acknowledged {
			return Waiting, err
		}
		return Done, nil
	}}}
}
