package incident

import (
	"context"
	"fmt"
	"math"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/paging"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// ListIncidents implements postriderv1.IncidentServiceServer.
func (d *Desk) ListIncidents(ctx context.Context, req *postriderv1.ListIncidentsRequest) (*postriderv1.ListIncidentsResponse, error) {
	page, err := paging.Parse(req.Limit, req.GetOffset(), paging.DefaultLimit)
	if err != nil {
		return nil, err
	}
	if err := d.checkOwner(ctx, req.GetId()); err != nil {
		return nil, err
	}
	// Incidents may arrive out of order, so they are sorted by time and the cursor only names one.
	var incidents []incident
	err = d.DB.Select(ctx, &incidents, `
		SELECT `+columns+` FROM incidents
		WHERE subscription_id = $1 AND opened_at IS NOT NULL
			AND ($2 OR (opened_at, seq) < (SELECT opened_at, seq FROM incidents WHERE seq = $3 AND subscription_id = $1))
		ORDER BY opened_at DESC, seq DESC LIMIT $4`,
		req.GetId(), page.Before == math.MaxInt64, page.Before, page.Fetch())
	if err != nil {
		return nil, fmt.Errorf("list incidents: %w", err)
	}
	incidents, next := paging.Cut(page, incidents, func(i incident) int64 { return i.Seq })
	return listOf(incidents, next), nil
}

func listOf(incidents []incident, next *string) *postriderv1.ListIncidentsResponse {
	reply := &postriderv1.ListIncidentsResponse{NextOffset: next}
	for _, i := range incidents {
		reply.Incidents = append(reply.Incidents, i.public())
	}
	return reply
}

// checkOwner refuses a subscription that does not exist in the caller's workspace and mode.
func (d *Desk) checkOwner(ctx context.Context, subscriptionID string) error {
	contacts, err := d.contacts(ctx, subscriptionID)
	if err != nil {
		return err
	}
	caller := auth.CallerOf(ctx)
	if c, ok := contacts[subscriptionID]; !ok || c.GetWorkspaceId() != caller.WorkspaceID || c.GetTestMode() != caller.TestMode {
		return fault.Missing("webhook", subscriptionID)
	}
	return nil
}
