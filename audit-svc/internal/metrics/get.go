package metrics

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// GetMetrics implements postriderv1.MetricsServiceServer.
func (c *Counts) GetMetrics(ctx context.Context, req *postriderv1.GetMetricsRequest) (*postriderv1.Metrics, error) {
	caller := auth.CallerOf(ctx)
	var counts []count
	err := c.db.Select(ctx, &counts, `
		SELECT hour, status, error_code, latency_ms, deliveries FROM counts
		WHERE workspace_id = $1 AND test_mode = $2 AND subscription_id = $3 AND deliveries > 0`,
		caller.WorkspaceID, caller.TestMode, req.GetSubscriptionId())
	if err != nil {
		return nil, fmt.Errorf("read counts: %w", err)
	}
	return summarize(counts), nil
}
