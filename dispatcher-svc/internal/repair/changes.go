package repair

import (
	"context"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/internal/changefeed"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Follower applies changes of subscriptions to what is queued for them: it
// cancels, pauses and resumes. Safety does not rest on it, since each claim
// checks for itself; it makes the effect prompt and visible.
type Follower struct {
	Feed     peerv1.FeedServiceClient
	Refiller *Refiller
	Sweeper  *Sweeper
	Now      func() time.Time
}

// CatchUp applies the change feed from where any replica last got to, and returns the position that it reached.
func (f *Follower) CatchUp(ctx context.Context) (int64, error) {
	// So that the next delivery does not wait for the cache to read these changes.
	if _, err := f.Refiller.destinations.Current(ctx); err != nil {
		return 0, err
	}
	position, err := f.Refiller.store.FeedPosition(ctx)
	if err != nil {
		return 0, err
	}
	for changes, err := range changefeed.Pages(ctx, f.Feed, position) {
		if err != nil || changes.GetPosition() <= position {
			return position, err
		}
		if err := f.apply(ctx, changes.GetSubscriptions()); err != nil {
			return 0, err
		}
		if len(changes.GetWorkspaces()) > 0 {
			f.Sweeper.SweepNow() // a lapse may have ended
		}
		position = changes.GetPosition()
		if err := f.Refiller.store.AdvanceFeedPosition(ctx, position); err != nil {
			return 0, err
		}
	}
	return position, nil
}

func (f *Follower) apply(ctx context.Context, changed []*peerv1.Subscription) error {
	ids := make([]string, len(changed))
	var removed []string
	for i, subscription := range changed {
		if ids[i] = subscription.GetId(); subscription.GetRemoved() && !subscription.GetRetired() {
			removed = append(removed, ids[i])
		}
	}
	if err := f.Refiller.store.ForgetHealth(ctx, removed); err != nil {
		return err
	}
	heads, err := f.Refiller.store.Earliest(ctx, ids, 1)
	if err != nil || len(heads) == 0 {
		return err
	}
	var affected []schedule.RefillRequest
	for id, head := range heads {
		affected = append(affected, schedule.RefillRequest{WorkspaceID: head[0].WorkspaceID, SubscriptionID: id})
	}
	destinations, err := f.Refiller.destinations.Current(ctx, subscriptionIDs(affected)...)
	if err != nil {
		return err
	}

	for _, subscription := range affected {
		to := destinations[subscription.SubscriptionID]
		if err := f.Refiller.store.CancelOutdated(ctx, f.Now(), to); err != nil {
			return err
		}
	}
	// The schedule is emptied and filled again, to drop what was cancelled. Without
	// Redis the cancellations must still go on, so its part is left to the sweep.
	clears := make([]schedule.Update, len(affected))
	for i, subscription := range affected {
		clears[i] = schedule.Clear(subscription.WorkspaceID, destinations[subscription.SubscriptionID])
	}
	if f.Refiller.schedule.Apply(ctx, clears...) == nil {
		f.Refiller.Request(affected...)
	}
	return nil
}
