package metrics

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const largestBacklogs = 100

// GetSuccessRates implements postriderv1.MetricsServiceServer.
func (c *Counts) GetSuccessRates(ctx context.Context, req *postriderv1.GetSuccessRatesRequest) (*postriderv1.SuccessRates, error) {
	caller := auth.CallerOf(ctx)
	rates, err := selectByID[float64](ctx, c, `
		SELECT subscription_id AS id, (coalesce(sum(deliveries) FILTER (WHERE status = 'delivered'), 0) / sum(deliveries))::float8 AS value
		FROM counts
		WHERE workspace_id = $1 AND test_mode = $2 AND subscription_id = ANY($3) AND status IN ('delivered', 'failed') AND deliveries > 0
		GROUP BY subscription_id`, caller.WorkspaceID, caller.TestMode, pq.Array(req.GetSubscriptionId()))
	return &postriderv1.SuccessRates{Rates: rates}, err
}

// CountBacklogs implements postriderv1.MetricsServiceServer.
func (c *Counts) CountBacklogs(ctx context.Context, _ *postriderv1.CountBacklogsRequest) (*postriderv1.CountBacklogsResponse, error) {
	waiting, err := selectByID[int64](ctx, c, `
		SELECT workspace_id AS id, sum(deliveries) AS value FROM counts WHERE subscription_id = '' AND status IN ('pending', 'held')
		GROUP BY workspace_id HAVING sum(deliveries) > 0 ORDER BY value DESC LIMIT $1`, largestBacklogs)
	return &postriderv1.CountBacklogsResponse{Waiting: waiting}, err
}

func selectByID[Value any](ctx context.Context, c *Counts, query string, args ...any) (map[string]Value, error) {
	var rows []struct {
		ID    string
		Value Value
	}
	if err := c.db.Select(ctx, &rows, query, args...); err != nil {
		return nil, fmt.Errorf("sum up counts: %w", err)
	}
	values := make(map[string]Value, len(rows))
	for _, row := range rows {
		values[row.ID] = row.Value
	}
	return values, nil
}
