// Package care owns what other services may ask when a receiver is failing:
// that its subscription be paused, and whom to tell.
package care

import (
	"context"
	"slices"
	"strings"

	"github.com/postrider-dev/postrider/internal/cause"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
)

// Server implements peerv1.CareServiceServer.
type Server struct {
	peerv1.UnimplementedCareServiceServer

	db       *postgres.DB
	registry *subscription.Registry
}

// NewServer returns a server that reads from db, and pauses through the registry.
func NewServer(db *postgres.DB, registry *subscription.Registry) *Server {
	return &Server{db: db, registry: registry}
}

// Pause implements peerv1.CareServiceServer.
func (s *Server) Pause(ctx context.Context, req *peerv1.PauseRequest) (*peerv1.PauseResponse, error) {
	if !slices.Contains(cause.Pausing(), req.GetReason()) {
		return nil, fault.Invalid("reason: must be one of %s", strings.Join(cause.Pausing(), ", "))
	}
	if err := s.registry.PauseFailing(ctx, req.GetSubscriptionId(), req.GetEpoch(), req.GetReason()); err != nil {
		return nil, err
	}
	return &peerv1.PauseResponse{}, nil
}
