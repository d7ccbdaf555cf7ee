package subscription

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

// checkQuota refuses one more enabled subscription unless the plan allows it.
// It locks the workspace, so the answer holds until the transaction ends.
func (r *Registry) checkQuota(ctx context.Context, caller auth.Caller) error {
	terms, err := r.workspaces.LockTerms(ctx, caller.WorkspaceID)
	if err != nil {
		return err
	}
	if err := terms.CheckEntitlement(); err != nil {
		return err
	}
	limit := terms.Limits.MaxEndpoints
	if limit == nil {
		return nil
	}
	active, err := r.CountActive(ctx, caller)
	if err != nil {
		return err
	}
	if active >= *limit {
		return fault.New(fault.EndpointQuotaExceeded,
			"the workspace's limit of active endpoints is %d, and it has %d; free one, or ask for a larger quota", *limit, active)
	}
	return nil
}

// CountActive returns how many of the caller's subscriptions count against the quota.
func (r *Registry) CountActive(ctx context.Context, caller auth.Caller) (active int64, err error) {
	err = r.db.Get(ctx, &active, `
		SELECT count(*) FROM subscriptions WHERE workspace_id = $1 AND test_mode = $2 AND removed_at IS NULL AND enabled`,
		caller.WorkspaceID, caller.TestMode)
	if err != nil {
		return 0, fmt.Errorf("count active subscriptions: %w", err)
	}
	return active, nil
}

// checkBatchQuota marks the items that would take a workspace over its quota. Those that the batch pauses free up quota.
func (r *Registry) checkBatchQuota(ctx context.Context, b batch, terms map[string]workspace.Terms) error {
	active := map[string]int64{}
	var enabling batch
	for _, a := range b {
		switch {
		case a.Err != nil, a.next.Enabled == a.old.Enabled, terms[a.WorkspaceID].Limits.MaxEndpoints == nil:
		case a.next.Enabled:
			enabling = append(enabling, a)
		default:
			active[a.WorkspaceID]--
		}
	}
	var counts []struct {
		ID     string
		Active int64
	}
	err := r.db.Select(ctx, &counts, `
		SELECT w.id, (SELECT count(*) FROM subscriptions WHERE workspace_id = w.id AND NOT test_mode AND removed_at IS NULL AND enabled) AS active
		FROM unnest($1::text[]) AS w (id)`,
		pq.Array(enabling.workspaceIDs()))
	if err != nil {
		return fmt.Errorf("count active subscriptions: %w", err)
	}
	for _, count := range counts {
		active[count.ID] += count.Active
	}
	for _, a := range enabling {
		active[a.WorkspaceID]++
		if limit := *terms[a.WorkspaceID].Limits.MaxEndpoints; active[a.WorkspaceID] > limit {
			a.Err = fault.New(fault.EndpointQuotaExceeded,
				"workspace_id: its limit of active endpoints is %d; raise its quota, or import this one with enabled: false", limit)
		}
	}
	return nil
}
