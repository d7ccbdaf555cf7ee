// Package filtercheck owns trying a filter out: whether it is valid, how many
// recent events it matches, and why one event does not. It changes nothing.
package filtercheck

import (
	"context"
	"math"
	"time"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/interval"
	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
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
	event, err := s.eventOf(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	if len(problems) > 0 {
		return &postriderv1.CheckFilterResponse{Errors: problems}, nil
	}

	lapses, err := s.View.Lapses(ctx, caller.WorkspaceID)
	if err != nil {
		return nil, err
	}
	reply := &postriderv1.CheckFilterResponse{Valid: true}
	if event != nil {
		reply.Event = checkEvent(subscription, event, lapses)
	}
	// Published events are all live ones.
	if caller.TestMode {
		return reply, nil
	}
	counted, err := s.count(ctx, subscription, lapses)
	if err != nil {
		return nil, err
	}
	reply.Matched, reply.Examined, reply.Truncated = counted.matched, counted.examined, counted.truncated
	return reply, nil
}

const window = 24 * time.Hour

// One check stops at whichever of these it reaches first.
const (
	maxExamined = 10_000
	maxBytes    = 32 << 20
	maxDuration = 2 * time.Second
)

type counts struct {
	matched, examined int64
	truncated         bool
}

// count tries the subscription on the last day's events, newest first. Those that came during a lapse never match.
func (s *Service) count(ctx context.Context, subscription *index.Subscription, lapses []*peerv1.Interval) (counts, error) {
	// Running out of this ends the count between two events, and is no error.
	budget, cancel := context.WithTimeout(ctx, maxDuration)
	defer cancel()

	var counted counts
	since, before, bytes := s.History.Now().Add(-window), int64(math.MaxInt64), 0
	for {
		page, err := s.History.ScanBack(ctx, subscription.WorkspaceID, since, before)
		if err != nil {
			return counts{}, err
		}
		for _, event := range page.Events {
			if counted.examined == maxExamined || bytes >= maxBytes || budget.Err() != nil {
				counted.truncated = true
				return counted, nil
			}
			if !interval.Covers(lapses, event.AcceptedAt) && subscription.Wants(event.ForMatching()) {
				counted.matched++
			}
			counted.examined++
			before, bytes = event.Key, bytes+len(event.Data)
		}
		if !page.More {
			return counted, nil
		}
	}
}
