// Package missed owns finding the events that a subscription would have got had it not been paused.
package missed

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Finder asks the feed about the subscription, and so never holds up the batcher or its view.
type Finder struct {
	History history.History
	Feed    peerv1.FeedServiceClient
}

// Match scans one page of events. A subscription that is unknown, removed or in test mode has missed nothing.
func (f Finder) Match(ctx context.Context, req *peerv1.MatchMissedRequest) (*peerv1.MatchMissedResponse, error) {
	found, err := f.Feed.Destinations(ctx, &peerv1.DestinationsRequest{SubscriptionIds: []string{req.GetSubscriptionId()}})
	if err != nil {
		return nil, fmt.Errorf("read the subscription: %w", err)
	}
	reply := &peerv1.MatchMissedResponse{Batch: &peerv1.MatchBatch{}, After: req.GetAfter()}
	if len(found.GetDestinations()) == 0 {
		return reply, nil
	}
	row, workspace := found.GetDestinations()[0].GetSubscription(), found.GetDestinations()[0].GetWorkspace()
	subscription, live := view.Matchable(row)
	paused := recoverable(span{req.GetSince(), req.GetUntil()}, row.GetPauses(), workspace.GetLapses())
	if !live || len(paused) == 0 {
		return reply, nil
	}

	page, err := f.History.Scan(ctx, subscription.WorkspaceID, max(req.GetAfter(), paused[0].start-1))
	if err != nil {
		return nil, err
	}
	var missed []*history.Event
	now := f.History.Now()
	for _, event := range page.Events {
		if paused.contain(event.AcceptedAt.UnixMicro()) && event.IsCurrent(now) && subscription.Wants(event.ForMatching()) {
			missed = append(missed, event)
		}
		reply.After = event.Key
	}
	if page.More {
		last := page.Events[len(page.Events)-1]
		reply.After, reply.More = paused.next(last.Key, last.AcceptedAt.UnixMicro())
	}
	reply.Batch.Events, err = f.History.MatchLate(ctx, missed, subscription)
	return reply, err
}
