// Package erase owns the erasure of workspaces: the request, which takes a workspace out of use at
// once, the record of which service's turn it is, and this service's own steps.
package erase

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// Server implements postriderv1.ErasureServiceServer and peerv1.ErasureJobServiceServer.
type Server struct {
	postriderv1.UnimplementedErasureServiceServer
	peerv1.UnimplementedErasureJobServiceServer

	DB  *postgres.DB
	Now func() time.Time
}

// EraseWorkspace implements postriderv1.ErasureServiceServer.
func (s *Server) EraseWorkspace(ctx context.Context, req *postriderv1.EraseWorkspaceRequest) (shown *postriderv1.Erasure, err error) {
	err = feed.Write(ctx, s.DB, 1, func(ctx context.Context, position int64) error {
		// The lock keeps out new keys and sessions, which refer to the row.
		exists, err := s.DB.Exec(ctx, `SELECT FROM workspaces WHERE id = $1 FOR UPDATE`, req.GetId())
		if err != nil {
			return fmt.Errorf("lock a workspace: %w", err)
		}
		if exists > 0 {
			if err := s.begin(ctx, req.GetId(), position); err != nil {
				return err
			}
		}
		shown, err = s.find(ctx, req.GetId(), "workspace")
		return err
	})
	return shown, err
}

// begin deletes the workspace's row, so that from the commit on nothing finds it, its keys or its subscriptions.
func (s *Server) begin(ctx context.Context, id string, position int64) error {
	now := s.Now()
	_, err := s.DB.Exec(ctx, `
		WITH sessions AS (DELETE FROM sessions WHERE workspace_id = @id),
		keys AS (DELETE FROM api_keys WHERE workspace_id = @id),
		workspace AS (DELETE FROM workspaces WHERE id = @id)
		INSERT INTO erasures (workspace_id, position, requested_at) VALUES (@id, @position, @now)
		ON CONFLICT (workspace_id) DO UPDATE SET position = @position, requested_at = @now, stage = DEFAULT, removed = DEFAULT, finished_at = NULL`,
		postgres.Args{"id": id, "position": position, "now": now})
	if err != nil {
		return fmt.Errorf("begin an erasure: %w", err)
	}
	return audittrail.WriteOperator(ctx, s.DB, auth.CallerOf(ctx), now, id, audittrail.Entry{Action: "workspace.erased", Target: id})
}

// GetErasure implements postriderv1.ErasureServiceServer.
func (s *Server) GetErasure(ctx context.Context, req *postriderv1.GetErasureRequest) (*postriderv1.Erasure, error) {
	return s.find(ctx, req.GetId(), "erasure of the workspace")
}

// find refuses an id that was never erased as a missing record of some kind.
func (s *Server) find(ctx context.Context, id, kind string) (*postriderv1.Erasure, error) {
	var row struct {
		RequestedAt time.Time  `db:"requested_at"`
		FinishedAt  *time.Time `db:"finished_at"`
		Stage       int
		Removed     pq.Int64Array
	}
	err := s.DB.Get(ctx, &row, `SELECT requested_at, finished_at, stage, removed FROM erasures WHERE workspace_id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.Missing(kind, id)
	} else if err != nil {
		return nil, fmt.Errorf("read an erasure: %w", err)
	}
	shown := &postriderv1.Erasure{Id: id, Status: erasure.StatusErasing, RequestedAt: timestamppb.New(row.RequestedAt)}
	if row.FinishedAt != nil {
		shown.Status, shown.FinishedAt = erasure.StatusDone, timestamppb.New(*row.FinishedAt)
	}
	for stage, name := range erasure.Services() {
		progress := &postriderv1.ErasureProgress{Name: name, Status: erasure.StatusErasing, Removed: row.Removed[stage]}
		if stage < row.Stage {
			progress.Status = erasure.StatusDone
		} else if stage > row.Stage {
			progress.Status = erasure.StatusWaiting
		}
		shown.Services = append(shown.Services, progress)
	}
	return shown, nil
}
