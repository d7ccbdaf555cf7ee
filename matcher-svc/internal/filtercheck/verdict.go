package filtercheck

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	"github.com/postrider-dev/postrider/matcher-svc/internal/publish"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// eventOf returns the event to try, or nil if the request has none.
func (s *Service) eventOf(ctx context.Context, caller auth.Caller, req *postriderv1.CheckFilterRequest) (*index.Event, error) {
	if req.EventId != nil {
		return s.storedEvent(ctx, caller, req.GetEventId())
	}
	sample := req.GetEvent()
	if sample == nil {
		return nil, nil
	}
	if sample.Type != nil && !ident.ValidEventType(sample.GetType()) {
		return nil, fault.Invalid("event.type: %s", ident.EventTypeRule)
	}
	if refusal := publish.ValidateData(sample.GetData()); refusal != nil {
		refusal.Detail = "event." + refusal.Detail
		return nil, refusal
	}
	return &index.Event{Audience: caller.WorkspaceID, Type: sample.GetType(), Data: sample.GetData()}, nil
}

// storedEvent prefers the workspace's own event to a broadcast one with the same id.
func (s *Service) storedEvent(ctx context.Context, caller auth.Caller, id string) (*index.Event, error) {
	if caller.TestMode {
		return nil, fault.Missing("event", id)
	}
	for _, audience := range []string{caller.WorkspaceID, index.Broadcast} {
		found, err := s.History.Find(ctx, audience, id)
		if err != nil {
			return nil, err
		}
		if found != nil {
			event := found.ForMatching()
			return &event, nil
		}
	}
	return nil, fault.Missing("event", id)
}

// judge tries the type, if the event has one, and then the filter.
func judge(subscription *index.Subscription, event index.Event) *postriderv1.FilterVerdict {
	unfiltered := index.Subscription{ID: subscription.ID, WorkspaceID: subscription.WorkspaceID, Events: subscription.Events}
	if event.Type != "" && !unfiltered.Wants(event) {
		reason := fmt.Sprintf("the type %s is not among the subscribed events", event.Type)
		if ident.IsIncidentEvent(event.Type) {
			reason = fmt.Sprintf("the type %s reaches only subscriptions that name it exactly, and never the one that it is about", event.Type)
		}
		return &postriderv1.FilterVerdict{Reason: &reason}
	}
	if mismatch := subscription.Filter.Explain(event.Data); mismatch != nil {
		return &postriderv1.FilterVerdict{FailedCondition: mismatch.Condition, Reason: &mismatch.Reason}
	}
	return &postriderv1.FilterVerdict{Matched: true}
}
