package backfill

import (
	"context"
	"fmt"
	"slices"

	"github.com/postrider-dev/postrider/internal/interval"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func (f *Filler) drain(ctx context.Context) error {
	for {
		j, err := nextJob(ctx, f.history.DB)
		if err != nil || j == nil {
			return err
		}
		if err := f.takeTurn(ctx, j); err != nil {
			return err
		}
	}
}

// takeTurn scans one page of events for a job, and sends its matches if that was the last.
func (f *Filler) takeTurn(ctx context.Context, j *job) error {
	db := f.history.DB
	s, err := f.searchOf(ctx, j)
	if err != nil {
		return err
	}
	if s == nil {
		_, err := j.finish(ctx, db)
		return err
	}
	if s.suspended {
		return j.park(ctx, db, s.subscription.WorkspaceID, s.readAt)
	}

	page, err := f.history.ScanBack(ctx, s.subscription.WorkspaceID, s.since(), j.BeforeKey)
	if err != nil {
		return err
	}
	found, now := j.Found, f.history.Now()
	for _, event := range page.Events {
		if len(found) < maxMatches && s.wants(event, now) {
			found = append(found, event.Key)
		}
	}
	if page.More && len(found) < maxMatches {
		return j.saveProgress(ctx, db, page.Events[len(page.Events)-1].Key, found)
	}
	return db.InTx(ctx, func(ctx context.Context) error {
		if ended, err := j.finish(ctx, db); err != nil || !ended {
			return err
		}
		return f.send(ctx, s.subscription, found)
	})
}

// searchOf returns nil if the job's subscription is gone, or no longer has the filter that asked for it.
func (f *Filler) searchOf(ctx context.Context, j *job) (*search, error) {
	reply, err := f.feed.Destinations(ctx, &peerv1.DestinationsRequest{SubscriptionIds: []string{j.SubscriptionID}})
	if err != nil {
		return nil, fmt.Errorf("read the subscription %s: %w", j.SubscriptionID, err)
	}
	for _, destination := range reply.GetDestinations() {
		row, workspace := destination.GetSubscription(), destination.GetWorkspace()
		if subscription, live := view.Matchable(row); live && row.GetBackfill().GetPosition() == j.Position {
			return &search{
				subscription: subscription,
				request:      row.GetBackfill(),
				gaps:         slices.Concat(interval.WithoutMargins(row.GetPauses()), workspace.GetLapses()),
				suspended:    !row.GetEnabled() || workspace.GetLapsed(),
				readAt:       reply.GetPosition(),
			}, nil
		}
	}
	return nil, nil
}
