// Package erase owns the dispatcher's part in erasing a workspace, and all of erasing events, which it directs.
package erase

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/idempotency"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// scanRows is how many rows a step reads where it expects to delete few. For old addresses it counts tries.
const scanRows = 10_000

// Workspaces erases workspaces from the store and from Redis.
type Workspaces struct {
	Store         store.Store
	Schedule      *schedule.Schedule
	Subscriptions peerv1.ErasureJobServiceClient
	Replies       *idempotency.Replies
	// ForgetLimits removes what the services' servers keep of a workspace in Redis.
	ForgetLimits func(ctx context.Context, workspaceID string) error
	Retention    time.Duration
	Now          func() time.Time
}

// Steps returns the steps. Deliveries go first: an outcome that comes later finds none, and writes nothing.
func (w Workspaces) Steps() []erasure.Step {
	db := w.Store.DB
	return slices.Concat([]erasure.Step{
		{Name: "bar late matches", Run: func(ctx context.Context, job *erasure.Job) (erasure.Result, error) {
			return erasure.Done, w.Store.BarWorkspace(ctx, job.WorkspaceID, job.Position, job.RequestedAt)
		}},
		erasure.AwaitWriters(db, "deliveries"),
		erasure.AwaitWriters(db, "sources"),
		erasure.Delete(db, "recoveries", `workspace_id = @workspace`),
		erasure.Delete(db, "event_erasures", `audience = @workspace`),
		{Name: "erase deliveries", Run: w.eraseDeliveries},
		{Name: "erase old events", Run: w.eraseOldEvents},
		erasure.Repeat("forget erased events", w.Store.ForgetErasedEvents),
		erasure.Repeat("leave claims", w.Store.LeaveClaims),
		erasure.Delete(db, "moved_lines", `workspace_id = @workspace`),
		erasure.Delete(db, "sources", erasure.SourceOfWorkspace),
		erasure.Delete(db, "usage", `workspace_id = @workspace`),
		erasure.Delete(db, "addresses", `workspace_id = @workspace`),
		{Name: "erase old addresses", Run: w.eraseOldAddresses},
		erasure.BySubscription("erase subscriptions", w.Subscriptions, w.eraseSubscriptions),
	}, erasure.Replies(db, w.Replies), erasure.DrainOutbox(db), []erasure.Step{
		{Name: "forget limits", Run: func(ctx context.Context, job *erasure.Job) (erasure.Result, error) {
			return erasure.Done, w.ForgetLimits(ctx, job.WorkspaceID)
		}},
	})
}

func (w Workspaces) eraseDeliveries(ctx context.Context, job *erasure.Job) (erasure.Result, error) {
	erased, err := w.Store.EraseDeliveries(ctx, job.WorkspaceID, job.Cursor, erasure.StepRows)
	job.Cursor = erased.First
	return job.Count(erased.Found, erased.Removed), err
}

func (w Workspaces) eraseOldEvents(ctx context.Context, job *erasure.Job) (_ erasure.Result, err error) {
	job.Cursor, err = w.Store.EraseOldEvents(ctx, job.WorkspaceID, job.Cursor, w.Now().Add(-w.Retention).UnixMicro(), scanRows)
	return untilZero(job.Cursor), err
}

// eraseOldAddresses finds the addresses that no delivery led to. The work is the product of subscriptions
// and addresses, so it tries only the first page of subscriptions, and leaves the rest to pruning.
func (w Workspaces) eraseOldAddresses(ctx context.Context, job *erasure.Job) (erasure.Result, error) {
	page, err := w.Subscriptions.ListErasedSubscriptions(ctx, &peerv1.ListErasedSubscriptionsRequest{WorkspaceId: job.WorkspaceID})
	if err != nil {
		return erasure.Waiting, fmt.Errorf("list the subscriptions: %w", err)
	}
	if len(page.GetIds()) == 0 {
		return erasure.Done, nil
	}
	job.Cursor, err = w.Store.EraseOldAddresses(ctx, page.GetIds(), job.Cursor, scanRows/len(page.GetIds()))
	return untilZero(job.Cursor), err
}

func untilZero(cursor int64) erasure.Result {
	if cursor == 0 {
		return erasure.Done
	}
	return erasure.More
}

func (w Workspaces) eraseSubscriptions(ctx context.Context, job *erasure.Job, ids []string) error {
	updates := make([]schedule.Update, len(ids))
	for i, id := range ids {
		updates[i] = schedule.Erase(job.WorkspaceID, id)
	}
	if err := w.Schedule.Apply(ctx, updates...); err != nil {
		return err
	}
	removed, err := w.Store.EraseSubscriptions(ctx, ids)
	job.Removed += removed
	return err
}
