// Package intake turns the matcher's matches into stored, scheduled deliveries.
package intake

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/payload"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/quota"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// maxBulkWait keeps a large fan-out moving on a dispatcher that never catches up.
const maxBulkWait = 500 * time.Millisecond

// Intake is the one way in which deliveries come to exist.
type Intake struct {
	Store        store.Store
	Destinations *destination.Cache
	Payloads     *payload.Cache
	Schedule     *schedule.Schedule
	Now          func() time.Time
	Log          *zap.Logger
}

// Apply takes rows of the matcher's outbox. It is idempotent.
func (in Intake) Apply(ctx context.Context, rows []*peerv1.OutboxRow) error {
	batch, err := merge(rows)
	if err == nil {
		_, err = in.Accept(ctx, batch)
	}
	return err
}

// ApplyBulk is Apply for a part of a large fan-out. If that spans workspaces, it holds the next
// part back while this one waits to be sent. Within one workspace, the schedule's turns are enough.
func (in Intake) ApplyBulk(ctx context.Context, rows []*peerv1.OutboxRow) error {
	batch, err := merge(rows)
	if err == nil {
		_, err = in.Accept(ctx, batch)
	}
	if err == nil && spansWorkspaces(batch) {
		in.Schedule.AwaitRoom(ctx, maxBulkWait)
	}
	return err
}

// Accept stores a delivery for each match, and schedules those that are pending once
// they have committed. It returns how many were new.
func (in Intake) Accept(ctx context.Context, batch *peerv1.MatchBatch) (int64, error) {
	events, matches := unpack(batch)
	// Revisions go first: an event must never be sent after one that came with it has superseded it.
	if err := in.Store.Revise(ctx, in.Now(), revisionsOf(batch)); err != nil || len(matches) == 0 {
		return 0, err
	}
	subscriptionIDs := make([]string, len(matches))
	for i, match := range matches {
		subscriptionIDs[i] = match.SubscriptionID
	}
	destinations, err := in.Destinations.Current(ctx, subscriptionIDs...)
	if err != nil {
		return 0, err
	}

	for i := range matches {
		match := &matches[i]
		to := destinations[match.SubscriptionID]
		match.TestMode = to.TestMode
		if code := to.Cancels(match.Generation); code != "" {
			match.Status, match.ErrorCode = delivery.Cancelled, code
		}
	}
	inserted, err := quota.Insert(ctx, in.Store, in.Now(), events, matches, destinations)
	if err != nil {
		return 0, err
	}
	var perishable []int64
	for _, event := range events {
		if event.Expiring() {
			perishable = append(perishable, event.Key)
		}
	}
	if err := in.Store.WatchEvents(ctx, in.Now(), perishable); err != nil {
		return 0, err
	}
	in.Store.AfterCommit(ctx, func() {
		in.Payloads.Keep(events)
		in.schedule(ctx, matches, destinations)
	})
	return inserted, nil
}

func (in Intake) schedule(ctx context.Context, matches []store.Match, destinations map[string]*destination.Destination) {
	pending := make([]delivery.Queued, 0, len(matches))
	for _, match := range matches {
		if match.Status == delivery.Pending {
			pending = append(pending, match.Queued)
		}
	}
	if err := in.Schedule.Apply(ctx, schedule.AddAll(pending, destinations)...); err != nil {
		in.Log.Debug("new deliveries are left to the sweep", zap.Error(err))
	}
}
