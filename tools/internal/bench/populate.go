package bench

import (
	"context"
	"fmt"
	"time"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	importBatch   = 1000
	progressEvery = 100 * importBatch
	// importedSecret signs for every imported subscription. It guards nothing but the benchmark's own receiver.
	importedSecret = "whsec_cG9zdHJpZGVyLWJlbmNobWFyay1zZWNyZXQ="
)

// populate imports subscriptions, one batch after another, dealing them out to new
// workspaces in turn. It returns the time that the import alone took.
func (r *rig) populate(ctx context.Context, count int, describe func(n int) *postriderv1.ImportedSubscription) (time.Duration, error) {
	workspaceIDs := make([]string, min(r.Workspaces, count))
	for i := range workspaceIDs {
		workspace, err := r.operator.CreateWorkspace(ctx, &postriderv1.CreateWorkspaceRequest{Name: fmt.Sprint("Customer ", i)})
		if err != nil {
			return 0, fmt.Errorf("create a workspace: %w", err)
		}
		workspaceIDs[i] = workspace.GetId()
	}

	started := time.Now()
	for first := 0; first < count; first += importBatch {
		end := min(first+importBatch, count)
		batch := &postriderv1.ImportSubscriptionsRequest{}
		for n := first; n < end; n++ {
			item := describe(n)
			item.WorkspaceId, item.Secret = workspaceIDs[n%len(workspaceIDs)], new(importedSecret)
			batch.Subscriptions = append(batch.Subscriptions, item)
		}
		if _, err := r.operator.ImportSubscriptions(ctx, batch); err != nil {
			return 0, fmt.Errorf("import subscriptions %d to %d: %w", first+1, end, err)
		}
		if end%progressEvery == 0 || end == count {
			fmt.Fprintf(r.Progress, "  imported %d of %d in %.1fs\n", end, count, time.Since(started).Seconds())
		}
	}
	return time.Since(started), nil
}
