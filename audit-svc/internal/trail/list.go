package trail

import (
	"context"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/paging"
	"github.com/postrider-dev/postrider/internal/postgres"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

type entry struct {
	Seq                       int64
	ID, Action, Actor, Target string
	CreatedAt                 time.Time `db:"created_at"`
	ActorName                 *string   `db:"actor_name"`
	Via                       *string
	ViaName                   *string `db:"via_name"`
	WorkspaceID               *string `db:"workspace_id"`
	TargetName                *string `db:"target_name"`
	Changes                   []byte
}

// query selects from one trail. The limits are applied as it is read, so that the answer does not depend on pruning.
type query struct {
	workspaceID string
	testMode    bool
	retention   time.Duration
	// kept is nil for a trail of any length.
	kept *int
	// target and about narrow it, unless they are empty.
	target, about string
}

// ListAuditEntries implements postriderv1.AuditServiceServer.
func (t *Trail) ListAuditEntries(ctx context.Context, req *postriderv1.ListAuditEntriesRequest) (*postriderv1.ListAuditEntriesResponse, error) {
	caller := auth.CallerOf(ctx)
	return t.list(ctx, req.Limit, req.GetOffset(), query{
		workspaceID: caller.WorkspaceID, testMode: caller.TestMode, retention: t.limits.Retention, kept: &t.limits.Entries, target: req.GetTarget(),
	})
}

// ListOperatorAuditEntries implements postriderv1.AuditServiceServer.
func (t *Trail) ListOperatorAuditEntries(ctx context.Context, req *postriderv1.ListOperatorAuditEntriesRequest) (*postriderv1.ListAuditEntriesResponse, error) {
	return t.list(ctx, req.Limit, req.GetOffset(), query{
		workspaceID: operatorTrail, retention: t.limits.OperatorRetention, target: req.GetTarget(), about: req.GetWorkspaceId(),
	})
}

func (t *Trail) list(ctx context.Context, limit *int32, offset string, q query) (*postriderv1.ListAuditEntriesResponse, error) {
	page, err := paging.Parse(limit, offset, paging.MaxLimit)
	if err != nil {
		return nil, err
	}
	entries, err := t.read(ctx, q, page)
	if err != nil {
		return nil, err
	}
	entries, next := paging.Cut(page, entries, func(e entry) int64 { return e.Seq })

	reply := &postriderv1.ListAuditEntriesResponse{NextOffset: next}
	for _, e := range entries {
		var stored postriderv1.AuditEntry
		if err := proto.Unmarshal(e.Changes, &stored); err != nil {
			return nil, fmt.Errorf("read the changes of %s: %w", e.ID, err)
		}
		reply.Entries = append(reply.Entries, &postriderv1.AuditEntry{
			Id: e.ID, Action: e.Action, Actor: e.Actor, Target: e.Target, CreatedAt: timestamppb.New(e.CreatedAt), WorkspaceId: e.WorkspaceID,
			ActorName: e.ActorName, Via: e.Via, ViaName: e.ViaName, TargetName: e.TargetName, Changes: stored.GetChanges(),
		})
	}
	return reply, nil
}

// read sorts by time, since entries arrive from several services out of order, and
// the cursor only names one. If that one is gone, so is every older one.
func (t *Trail) read(ctx context.Context, q query, page paging.Page) ([]entry, error) {
	var entries []entry
	err := t.db.Select(ctx, &entries, `
		SELECT seq, id, action, actor, target, created_at, changes, coalesce(about, nullif(workspace_id, '')) AS workspace_id,
			nullif(actor_name, '') AS actor_name, nullif(via, '') AS via, nullif(via_name, '') AS via_name, nullif(target_name, '') AS target_name
		FROM (
			SELECT * FROM entries
			WHERE workspace_id = @workspace_id AND test_mode = @test_mode AND created_at > @cutoff AND (@about = '' OR about = @about)
			ORDER BY created_at DESC, seq DESC LIMIT @kept
		) AS kept
		WHERE @target IN ('', target) AND (@first OR (created_at, seq) < (
			SELECT created_at, seq FROM entries WHERE seq = @before AND workspace_id = @workspace_id AND test_mode = @test_mode))
		ORDER BY created_at DESC, seq DESC LIMIT @fetch`, postgres.Args{
		"workspace_id": q.workspaceID, "test_mode": q.testMode, "cutoff": t.now().Add(-q.retention), "about": q.about, "kept": q.kept,
		"target": q.target, "first": page.Before == math.MaxInt64, "before": page.Before, "fetch": page.Fetch(),
	})
	if err != nil {
		return nil, fmt.Errorf("list audit entries: %w", err)
	}
	return entries, nil
}
