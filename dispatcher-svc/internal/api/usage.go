package api

import (
	"context"

	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// GetUsage implements postriderv1.DeliveryServiceServer.
func (s *Deliveries) GetUsage(ctx context.Context, _ *postriderv1.GetUsageRequest) (*postriderv1.Usage, error) {
	caller := auth.CallerOf(ctx)
	if caller.TestMode {
		return &postriderv1.Usage{}, nil // it matches no event
	}
	events, err := s.Store.Usage(ctx, s.Now(), caller.WorkspaceID)
	return &postriderv1.Usage{EventsToday: events}, err
}
