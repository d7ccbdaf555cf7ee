// Package importer owns the operator's import route, and the body shapes that it takes.
package importer

import (
	"context"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/request"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
)

const maxItems = 1000

// Server implements postriderv1.ImportServiceServer.
type Server struct {
	postriderv1.UnimplementedImportServiceServer

	registry  *subscription.Registry
	validator *request.Validator
}

// NewServer returns a server that imports into the registry.
func NewServer(registry *subscription.Registry) (*Server, error) {
	validator, err := request.NewValidator()
	if err != nil {
		return nil, err
	}
	return &Server{registry: registry, validator: validator}, nil
}

// ImportSubscriptions implements postriderv1.ImportServiceServer.
func (s *Server) ImportSubscriptions(ctx context.Context, req *postriderv1.ImportSubscriptionsRequest) (*postriderv1.ImportSubscriptionsResponse, error) {
	if n := len(req.GetSubscriptions()); n == 0 || n > maxItems {
		return nil, fault.Invalid("subscriptions: must have 1 to %d items, and has %d", maxItems, n)
	}
	items := make([]subscription.Item, len(req.GetSubscriptions()))
	for i, in := range req.GetSubscriptions() {
		item := subscription.Item{
			WorkspaceID:    in.GetWorkspaceId(),
			ID:             in.Id,
			Secret:         in.Secret,
			PrivateKey:     in.PrivateKey,
			Unsigned:       in.GetUnsigned(),
			Enabled:        in.Enabled,
			DisabledReason: in.GetDisabledReason(),
		}
		if in.GetCreatedAt() != nil {
			item.CreatedAt = new(in.GetCreatedAt().AsTime())
		}
		item.Draft, item.Flaw = s.draft(in)
		items[i] = item
	}
	ids, err := s.registry.Import(ctx, auth.CallerOf(ctx).Actor, items, req.GetDryRun())
	if err != nil {
		return nil, err
	}
	return &postriderv1.ImportSubscriptionsResponse{Ids: ids}, nil
}
