// Package filtercheck owns trying a filter out: whether it is valid, how many
// recent events it matches, and why one event does not. It changes nothing.
package filtercheck

import (
	"context"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/changefeed"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Service implements postriderv1.FilterServiceServer.
type Service struct {
	postriderv1.UnimplementedFilterServiceServer

	History history.History
	Feed    peerv1.FeedServiceClient
	View    *view.View
}

// CheckFilter implements postriderv1.FilterServiceServer.
func (s *Service) CheckFilter(ctx context.Context, req *postriderv1.CheckFilterRequest) (*postriderv1.CheckFilterResponse, error) {
	switch {
	case req.SubscriptionId != nil && (len(req.GetEvents()) > 0 || req.Filter != nil):
		return nil, fault.Invalid("subscription_id: cannot go with events or filter; send only one or the other")
	case req.EventId != nil && req.Event != nil:
		return nil, fault.Invalid("event_id: cannot go with event; send only one of the two")
	}
	caller := auth.CallerOf(ctx)
	subscription, problems, err := s.subscriptionOf(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	standing, err := s.View.Workspace(ctx, caller.WorkspaceID)
	if err != nil {
		return nil, err
	}
	// Published events are all live ones.
	var reach history.Reach
	if !caller.TestMode {
		reach = history.ReachOf(standing.GetWorkspace(), standing.GetUnentitled())
	}
	event, err := s.eventOf(ctx, caller, reach, req)
	if err != nil {
		return nil, err
	}
	if len(problems) > 0 {
		return &postriderv1.CheckFilterResponse{Errors: problems, BackfillLimit: changefeed.MaxBackfill}, nil
	}

	reply := &postriderv1.CheckFilterResponse{Valid: true, BackfillLimit: changefeed.MaxBackfill}
	c := newCheck(subscription, standing.GetWorkspace().GetLapses())
	if event != nil {
		idempotency.ConcernsEvent(ctx, event.Key) // the verdict may quote it
		if reply.Event, err = c.verdict(ctx, event); err != nil {
			return nil, err
		}
	}
	counted, err := c.count(ctx, s.History, reach)
	if err != nil {
		return nil, err
	}
	reply.Matched, reply.Examined, reply.Truncated = counted.matched, counted.examined, counted.truncated
	return reply, nil
}
