package webhook

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
)

// RotationServer implements postriderv1.RotationServiceServer.
type RotationServer struct {
	postriderv1.UnimplementedRotationServiceServer

	registry *subscription.Registry
}

// NewRotationServer returns a server for the keys of the registry's subscriptions.
func NewRotationServer(registry *subscription.Registry) *RotationServer {
	return &RotationServer{registry: registry}
}

// PrepareRotation implements postriderv1.RotationServiceServer.
func (s *RotationServer) PrepareRotation(ctx context.Context, req *postriderv1.PrepareRotationRequest) (*postriderv1.Rotation, error) {
	rotation, err := s.registry.PrepareRotation(ctx, auth.CallerOf(ctx), req.GetId())
	if err != nil {
		return nil, err
	}
	return rotationMessage(rotation, req.GetId(), "prepared"), nil
}

// GetRotation implements postriderv1.RotationServiceServer.
func (s *RotationServer) GetRotation(ctx context.Context, req *postriderv1.GetRotationRequest) (*postriderv1.Rotation, error) {
	rotation, err := s.registry.OpenRotation(ctx, auth.CallerOf(ctx), req.GetId())
	if err != nil {
		return nil, err
	}
	return rotationMessage(rotation, req.GetId(), "prepared"), nil
}

// ActivateRotation implements postriderv1.RotationServiceServer.
func (s *RotationServer) ActivateRotation(ctx context.Context, req *postriderv1.ActivateRotationRequest) (*postriderv1.Rotation, error) {
	rotation, err := s.registry.ActivateRotation(ctx, auth.CallerOf(ctx), req.GetId(), req.GetRotationId())
	if err != nil {
		return nil, err
	}
	return rotationMessage(rotation, req.GetId(), "activated"), nil
}

// CancelRotation implements postriderv1.RotationServiceServer.
func (s *RotationServer) CancelRotation(ctx context.Context, req *postriderv1.CancelRotationRequest) (*postriderv1.Rotation, error) {
	rotation, err := s.registry.CancelRotation(ctx, auth.CallerOf(ctx), req.GetId(), req.GetRotationId())
	if err != nil {
		return nil, err
	}
	return rotationMessage(rotation, req.GetId(), "cancelled"), nil
}

func rotationMessage(rotation subscription.Rotation, subscriptionID, status string) *postriderv1.Rotation {
	return &postriderv1.Rotation{
		RotationId:     rotation.ID,
		SubscriptionId: subscriptionID,
		Status:         status,
		Secret:         rotation.Secret,
		PublicKey:      rotation.PublicKey,
		ExpiresAt:      timestamppb.New(rotation.ExpiresAt),
	}
}
