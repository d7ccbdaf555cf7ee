package endpoint

import (
	"context"

	"github.com/postrider-dev/postrider/internal/auth"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
)

// RosterServer implements peerv1.RosterServiceServer.
type RosterServer struct {
	peerv1.UnimplementedRosterServiceServer

	registry *subscription.Registry
}

// NewRosterServer returns a server that only reads the registry.
func NewRosterServer(registry *subscription.Registry) *RosterServer {
	return &RosterServer{registry: registry}
}

// Roster implements peerv1.RosterServiceServer. An unknown id gives an empty list.
func (s *RosterServer) Roster(ctx context.Context, req *peerv1.RosterRequest) (*peerv1.RosterResponse, error) {
	entries, terms, err := s.registry.Roster(ctx, auth.Caller{WorkspaceID: req.GetWorkspaceId(), TestMode: req.GetTestMode()}, req.Id)
	if err != nil {
		return nil, err
	}
	list := &postriderv1.ListEndpointsResponse{
		Quota: &postriderv1.EndpointQuota{MaxEndpoints: terms.Limits.MaxEndpoints, MaxEventsPerDay: terms.Limits.MaxEventsPerDay},
		Tier:  terms.Plan.Name,
	}
	for _, entry := range entries {
		list.Webhooks = append(list.Webhooks, message(entry))
	}
	return &peerv1.RosterResponse{List: list}, nil
}
