package api

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/intake"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// GetEvent implements postriderv1.DeliveryServiceServer.
func (s *Deliveries) GetEvent(ctx context.Context, req *postriderv1.GetEventRequest) (*postriderv1.Event, error) {
	caller := auth.CallerOf(ctx)
	if !caller.TestMode { // the workspace's own events are the matcher's, whether or not they matched
		own, err := s.Matcher.FindEvent(ctx, &peerv1.FindEventRequest{Audience: caller.WorkspaceID, Id: req.GetId()})
		if err != nil {
			return nil, fmt.Errorf("ask the matcher for an event: %w", err)
		}
		if own.GetEvent() != nil {
			return presentEvent(intake.EventOf(own.GetEvent())), nil
		}
	}
	sent, err := s.Store.EventSentTo(ctx, caller.WorkspaceID, caller.TestMode, req.GetId())
	if err != nil {
		return nil, err
	}
	return s.presentSent(ctx, sent, fault.Missing("event", req.GetId()))
}

// GetFeedEvent implements postriderv1.DeliveryServiceServer.
func (s *Deliveries) GetFeedEvent(ctx context.Context, req *postriderv1.GetFeedEventRequest) (*postriderv1.Event, error) {
	caller := auth.CallerOf(ctx)
	sent, err := s.Store.SubjectSentTo(ctx, caller.WorkspaceID, caller.TestMode, req.GetSubject())
	if err == nil && sent == nil { // a match names an event without a subject by its id
		if sent, err = s.Store.EventSentTo(ctx, caller.WorkspaceID, caller.TestMode, req.GetSubject()); sent != nil && sent.Subject != "" {
			sent = nil
		}
	}
	if err != nil {
		return nil, err
	}
	return s.presentSent(ctx, sent, fault.Missing("matched event with the subject", req.GetSubject()))
}

// presentSent converts an event from the store, or returns missing if there is none or its data has been pruned.
func (s *Deliveries) presentSent(ctx context.Context, sent *delivery.Event, missing error) (*postriderv1.Event, error) {
	if sent == nil {
		return nil, missing
	}
	if err := s.Payloads.Complete(ctx, sent); err != nil {
		return nil, err
	}
	if sent.Data == nil {
		return nil, missing
	}
	return presentEvent(sent), nil
}

func presentEvent(event *delivery.Event) *postriderv1.Event {
	return &postriderv1.Event{
		Id:         event.ID,
		Type:       event.Type,
		Data:       event.Data,
		Subject:    orNull(event.Subject),
		OccurredAt: timestamppb.New(event.OccurredAt),
		Broadcast:  event.Audience == "",
	}
}
