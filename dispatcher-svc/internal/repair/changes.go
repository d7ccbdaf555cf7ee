package repair

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/internal/loop"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	followInterval = time.Second
	followPage     = 1000
)

// Follower applies changes of subscriptions to what is queued for them: it
// cancels, pauses and resumes. Safety does not rest on it, since each claim
// checks for itself; it makes the effect prompt and visible.
type Follower struct {
	Feed     peerv1.FeedServiceClient
	Refiller *Refiller
	Sweeper  *Sweeper
	Now      func() time.Time

	position int64
}

// Run follows the change feed, from where any replica last got to, until ctx ends.
func (f *Follower) Run(ctx context.Context) error {
	loop.Retry(ctx, f.Refiller.log, "read the feed position", func(ctx context.Context) (err error) {
		f.position, err = f.Refiller.store.FeedPosition(ctx)
		return err
	})
	return loop.Every(followInterval, f.Refiller.log, "follow the change feed", f.catchUp)(ctx)
}

func (f *Follower) catchUp(ctx context.Context) error {
	for {
		changes, err := f.Feed.Changes(ctx, &peerv1.ChangesRequest{Since: f.position, Limit: followPage})
		if err != nil {
			return fmt.Errorf("read the change feed: %w", err)
		}
		if changes.GetPosition() <= f.position {
			return nil
		}
		if err := f.apply(ctx, changes.GetSubscriptions()); err != nil {
			return err
		}
		if len(changes.GetWorkspaces()) > 0 {
			f.Sweeper.Hurry() // a lapse may have ended
		}
		if err := f.Refiller.store.AdvanceFeedPosition(ctx, changes.GetPosition()); err != nil {
			return err
		}
		if f.position = changes.GetPosition(); !changes.GetMore() {
			return nil
		}
	}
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
