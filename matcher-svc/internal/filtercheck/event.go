package filtercheck

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/interval"
	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	"github.com/postrider-dev/postrider/matcher-svc/internal/publish"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// eventOf returns the event to try, or nil if the request has none. A sample has no time of acceptance.
func (s *Service) eventOf(ctx context.Context, caller auth.Caller, req *postriderv1.CheckFilterRequest) (*history.Event, error) {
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
	return &history.Event{Audience: caller.WorkspaceID, Type: sample.GetType(), Data: sample.GetData()}, nil
}

// storedEvent prefers the workspace's own event to a broadcast one with the same id.
func (s *Service) storedEvent(ctx context.Context, caller auth.Caller, id string) (*history.Event, error) {
	if caller.TestMode {
		return nil, fault.Missing("event", id)
	}
	for _, audience := range []string{caller.WorkspaceID, index.Broadcast} {
		found, err := s.History.Find(ctx, audience, id)
		if err != nil || found != nil {
			return found, err
		}
	}
	return nil, fault.Missing("event", id)
}

// checkEvent tries the type, if the event has one, and then the filter. It quotes nothing from a broadcast
// event: a workspace may read only those that matched for it, and the matcher does not keep which did.
func checkEvent(subscription *index.Subscription, event *history.Event, lapses []*peerv1.Interval) *postriderv1.FilterVerdict {
	if interval.Covers(lapses, event.AcceptedAt) {
		return &postriderv1.FilterVerdict{Reason: new("the event came while the workspace was lapsed, so it matches nothing")}
	}
	broadcast := event.Audience == index.Broadcast
	unfiltered := index.Subscription{ID: subscription.ID, WorkspaceID: subscription.WorkspaceID, Events: subscription.Events}
	if event.Type != "" && !unfiltered.Wants(event.ForMatching()) {
		reason := fmt.Sprintf("the type %s is not among the subscribed events", event.Type)
		if broadcast {
			reason = "the event's type is not among the subscribed events"
		} else if ident.IsIncidentEvent(event.Type) {
			reason = fmt.Sprintf("the type %s reaches only subscriptions that name it exactly, and never the one that it is about", event.Type)
		}
		return &postriderv1.FilterVerdict{Reason: &reason}
	}
	mismatch := subscription.Filter.Explain(event.Data)
	if mismatch == nil {
		return &postriderv1.FilterVerdict{Matched: true}
	}
	if broadcast {
		mismatch.Reason = "the condition does not hold; the values of a broadcast event are not shown"
	}
	return &postriderv1.FilterVerdict{FailedCondition: mismatch.Condition, Reason: &mismatch.Reason}
}
