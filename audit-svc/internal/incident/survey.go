package incident

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/paging"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// countedAtMost is as many as Contacts answers for.
const countedAtMost = 1000

// ListWorkspaceIncidents implements postriderv1.IncidentServiceServer.
func (d *Desk) ListWorkspaceIncidents(ctx context.Context, req *postriderv1.ListWorkspaceIncidentsRequest) (*postriderv1.ListIncidentsResponse, error) {
	page, err := paging.Parse(req.Limit, req.GetOffset(), paging.DefaultLimit)
	caller := auth.CallerOf(ctx)
	if err != nil || caller.TestMode { // test mode never sends, so nothing in it fails
		return &postriderv1.ListIncidentsResponse{}, err
	}
	var incidents []incident
	err = d.DB.Select(ctx, &incidents, `
		SELECT `+columns+` FROM incidents
		WHERE workspace_id = $1 AND opened_at IS NOT NULL AND (ended_at IS NULL OR NOT $5)
			AND ($2 OR (opened_at, seq) < (SELECT opened_at, seq FROM incidents WHERE seq = $3 AND workspace_id = $1))
		ORDER BY opened_at DESC, seq DESC LIMIT $4`,
		caller.WorkspaceID, page.Before == math.MaxInt64, page.Before, page.Fetch(), req.GetUnresolved())
	if err != nil {
		return nil, fmt.Errorf("list a workspace's incidents: %w", err)
	}
	incidents, next := paging.Cut(page, incidents, func(i incident) int64 { return i.Seq })
	incidents, err = d.withoutRemoved(ctx, incidents)
	return listOf(incidents, next), err
}

// CountIncidents implements postriderv1.IncidentServiceServer.
func (d *Desk) CountIncidents(ctx context.Context, _ *postriderv1.CountIncidentsRequest) (*postriderv1.CountIncidentsResponse, error) {
	var incidents []incident
	err := d.DB.Select(ctx, &incidents, `
		SELECT `+columns+` FROM incidents WHERE ended_at IS NULL AND opened_at IS NOT NULL ORDER BY opened_at DESC LIMIT $1`, countedAtMost)
	if err != nil {
		return nil, fmt.Errorf("read unresolved incidents: %w", err)
	}
	incidents, err = d.withoutRemoved(ctx, incidents)
	unresolved := map[string]int64{}
	for _, i := range incidents {
		unresolved[i.WorkspaceID]++
	}
	return &postriderv1.CountIncidentsResponse{Unresolved: unresolved}, err
}

// withoutRemoved asks about each subscription, since an incident learns of a removal only at its daily review.
func (d *Desk) withoutRemoved(ctx context.Context, incidents []incident) ([]incident, error) {
	ids := make([]string, len(incidents))
	for n, i := range incidents {
		ids[n] = i.SubscriptionID
	}
	standing, err := d.contacts(ctx, ids...)
	return slices.DeleteFunc(incidents, func(i incident) bool { return standing[i.SubscriptionID].GetWorkspaceId() != i.WorkspaceID }), err
}
