package erase

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	// settleTime comes before the first step. Services remember a key for three seconds, and calls made with it may still write.
	settleTime = 5 * time.Second
	// maxJobs is how many workspaces take turns in a service. Later ones wait for a place.
	maxJobs = 1000
)

func stageOf(service string) (int, error) {
	stage := slices.Index(erasure.Services(), service)
	if stage < 0 {
		return 0, fault.Invalid("service: %.64q takes no part in erasures", service)
	}
	return stage, nil
}

// ListErasureJobs implements peerv1.ErasureJobServiceServer.
func (s *Server) ListErasureJobs(ctx context.Context, req *peerv1.ListErasureJobsRequest) (*peerv1.ListErasureJobsResponse, error) {
	stage, err := stageOf(req.GetService())
	if err != nil {
		return nil, err
	}
	var rows []struct {
		WorkspaceID string    `db:"workspace_id"`
		RequestedAt time.Time `db:"requested_at"`
		Position    int64
		Ready       bool
	}
	err = s.DB.Select(ctx, &rows, `
		SELECT workspace_id, requested_at, position, stage = $1 AND (stage > 0 OR requested_at <= $2) AS ready
		FROM erasures WHERE finished_at IS NULL ORDER BY ready DESC, position LIMIT $3`, stage, s.Now().Add(-settleTime), maxJobs)
	if err != nil {
		return nil, fmt.Errorf("list unfinished erasures: %w", err)
	}
	reply := &peerv1.ListErasureJobsResponse{Unfinished: len(rows) > 0}
	for _, row := range rows {
		if row.Ready {
			reply.Jobs = append(reply.Jobs, &peerv1.ErasureJob{WorkspaceId: row.WorkspaceID, Position: row.Position, RequestedAt: timestamppb.New(row.RequestedAt)})
		}
	}
	return reply, nil
}

// ReportErasure implements peerv1.ErasureJobServiceServer.
func (s *Server) ReportErasure(ctx context.Context, req *peerv1.ReportErasureRequest) (*peerv1.ReportErasureResponse, error) {
	stage, err := stageOf(req.GetService())
	if err != nil {
		return nil, err
	}
	_, err = s.DB.Exec(ctx, `
		UPDATE erasures SET removed[stage + 1] = @removed, stage = stage + @done::boolean::int, finished_at = CASE WHEN @done AND @last THEN @now::timestamptz END
		WHERE position = @position AND stage = @stage AND (@done OR removed[stage + 1] < @removed)`,
		postgres.Args{
			"position": req.GetPosition(), "stage": stage, "removed": req.GetRemoved(), "done": req.GetDone(),
			"last": stage == len(erasure.Services())-1, "now": s.Now(),
		})
	if err != nil {
		return nil, fmt.Errorf("record an erasure's progress: %w", err)
	}
	return &peerv1.ReportErasureResponse{}, nil
}

// ListErasedSubscriptions implements peerv1.ErasureJobServiceServer.
func (s *Server) ListErasedSubscriptions(ctx context.Context, req *peerv1.ListErasedSubscriptionsRequest) (*peerv1.ListErasedSubscriptionsResponse, error) {
	const next = `SELECT id, ordinal FROM subscriptions WHERE workspace_id = @workspace AND ordinal > @after AND `
	const first = ` ORDER BY ordinal LIMIT @limit`
	var rows []struct {
		ID      string
		Ordinal int64
	}
	// Each part is one walk of an index.
	err := s.DB.Select(ctx, &rows, `
		(`+next+`removed_at IS NULL AND test_mode = false`+first+`) UNION ALL
		(`+next+`removed_at IS NULL AND test_mode = true`+first+`) UNION ALL
		(`+next+`removed_at IS NOT NULL`+first+`)`+first,
		postgres.Args{"workspace": req.GetWorkspaceId(), "after": req.GetAfter(), "limit": erasure.StepRows})
	if err != nil {
		return nil, fmt.Errorf("list an erased workspace's subscriptions: %w", err)
	}
	page := &peerv1.ListErasedSubscriptionsResponse{After: req.GetAfter(), More: len(rows) == erasure.StepRows}
	for _, row := range rows {
		page.Ids, page.After = append(page.Ids, row.ID), row.Ordinal
	}
	return page, nil
}

// Steps returns this service's part in an erasure. Keys and sessions have gone with the request.
func Steps(db *postgres.DB, replies *idempotency.Replies) []erasure.Step {
	return slices.Concat([]erasure.Step{
		erasure.Delete(db, "prepared_rotations", `(SELECT workspace_id FROM subscriptions WHERE id = subscription_id) = @workspace`),
		erasure.Delete(db, "subscriptions", `workspace_id = @workspace AND removed_at IS NULL ORDER BY test_mode, ordinal`),
		erasure.Delete(db, "subscriptions", `workspace_id = @workspace AND removed_at IS NOT NULL ORDER BY ordinal`),
		erasure.Delete(db, "past_versions", `workspace_id = @workspace`),
	}, erasure.Replies(db, replies), erasure.DrainOutbox(db))
}
