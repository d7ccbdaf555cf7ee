// Package metrics owns the running counts of deliveries and their summary. The
// counts are kept by hour and outcome, for each subscription and for its whole
// workspace, so a summary reads no more rows when either grows in number.
package metrics

import (
	"context"
	"embed"
	"fmt"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/postgres"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

//go:embed migrations
var migrations embed.FS

// Migrations creates the package's table.
func Migrations() postgres.Migrations {
	return postgres.Migrations{Owner: "metrics", Files: migrations}
}

// wholeWorkspace stands for the subscription in the counts that cover all of them.
const wholeWorkspace = ""

// Counts stores the counts and serves MetricsService.
type Counts struct {
	postriderv1.UnimplementedMetricsServiceServer

	db *postgres.DB
}

// New returns the counts kept in db.
func New(db *postgres.DB) *Counts { return &Counts{db: db} }

// class is what the deliveries in one count have in common.
type class struct {
	Hour      int32
	Status    string
	ErrorCode string `db:"error_code"`
	LatencyMS int32  `db:"latency_ms"`
}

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
