package subscription

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
)

// admitEndpoint refuses one more enabled subscription unless the plan allows it.
// It locks the workspace, so the answer holds until the transaction ends.
func (r *Registry) admitEndpoint(ctx context.Context, caller auth.Caller) error {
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
	var active int64
	err = r.db.Get(ctx, &active, `
		SELECT count(*) FROM subscriptions WHERE workspace_id = $1 AND test_mode = $2 AND removed_at IS NULL AND enabled`,
		caller.WorkspaceID, caller.TestMode)
	if err != nil {
		return fmt.Errorf("count active subscriptions: %w", err)
	}
	if active >= *limit {
		return fault.New(fault.EndpointQuotaExceeded,
			"the workspace's limit of active endpoints is %d, and it has %d; free one, or ask for a larger quota", *limit, active)
	}
	return nil
}
