// Package deferred owns matching off the publish path, for a workspace that is over its budget there.
//
// The statement that stores the events stores a job, which names them and a position in the change feed. The worker
// matches them against the subscriptions as they stood at that position, so the result is what the publish would
// have found. A turn commits its matches together with what is left of its job, so any replica may go on with it.
package deferred

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/share"
	"github.com/postrider-dev/postrider/matcher-svc/internal/backlog"
	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	"github.com/postrider-dev/postrider/matcher-svc/internal/keys"
	"github.com/postrider-dev/postrider/matcher-svc/internal/pack"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// A turn tries one page of subscriptions on at least one event, and ends at whichever of these it reaches first.
const (
	turnEvents  = 256
	turnMatches = 2000
	turnTime    = 20 * time.Millisecond
	// turnSteps is about as long, and also ends a turn within an event. If that is its first, the slow loop takes over.
	turnSteps = 700_000
)

// Worker carries out the jobs.
type Worker struct {
	History history.History
	Feed    peerv1.FeedServiceClient
	Backlog *backlog.Backlog
	Held    share.NoteFunc
	Log     *zap.Logger

	// slow holds the workspaces whose next event takes longer than a turn.
	slow sync.Map
}

// Run gives the workspaces turns until ctx ends. The slow ones have a loop of their own, so that they hold up only each other.
func (w *Worker) Run(ctx context.Context) error {
	var group errgroup.Group
	for _, slow := range []bool{false, true} {
		group.Go(func() error {
			for ctx.Err() == nil {
				loop.Retry(ctx, w.Log, "match deferred events", func(ctx context.Context) error { return w.round(ctx, slow) })
			}
			return nil
		})
	}
	return group.Wait()
}

// round gives each workspace of a loop one turn, also if another's fails. With nothing to do, it waits for that to change.
func (w *Worker) round(ctx context.Context, slow bool) error {
	workspaceIDs, changed := w.Backlog.Deferred()
	var failed error
	worked := false
	for _, id := range workspaceIDs {
		if _, isSlow := w.slow.Load(id); isSlow != slow {
			continue
		}
		started := time.Now()
		found, err := w.turn(ctx, id, slow)
		if worked = worked || found; err != nil {
			failed = err
		} else if !share.Rest(ctx, started) {
			return ctx.Err()
		}
	}
	if !worked && failed == nil {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return failed
}

// turn reports false if the workspace has no job.
func (w *Worker) turn(ctx context.Context, workspaceID string, slow bool) (found bool, err error) {
	db := w.History.DB
	job, err := oldest(ctx, db, workspaceID)
	if job == nil {
		return false, err
	}
	w.Held(workspaceID, share.Matching)
	page, err := w.Feed.SubscriptionsAt(ctx, &peerv1.SubscriptionsAtRequest{WorkspaceId: workspaceID, Position: job.Position, After: job.After})
	if err != nil {
		return true, fmt.Errorf("read the subscriptions of %s: %w", workspaceID, err)
	}
	eventKeys := job.EventKeys[:min(len(job.EventKeys), turnEvents)]
	events, err := w.History.ByKeys(ctx, eventKeys)
	if err != nil {
		return true, err
	}

	matches, count := match(page.GetSubscriptions(), events.Events, &index.Meter{Unlimited: slow, Extra: turnSteps})
	if len(matches) == 0 && len(events.Events) > 0 {
		w.slow.Store(workspaceID, true)
		return true, nil
	}
	done := len(eventKeys)
	if events.More || len(matches) < len(events.Events) {
		done, _ = slices.BinarySearch(eventKeys, events.Events[len(matches)-1].Key+1)
	}
	rest := job.rest(done, page.GetAfter(), page.GetMore(), count)
	if slow && (len(matches) > 1 || len(rest) == 0) {
		defer w.slow.Delete(workspaceID)
	}
	err = db.InTx(ctx, func(ctx context.Context) error {
		if err := job.replace(ctx, db, rest); err != nil {
			return err
		}
		return w.write(ctx, workspaceID, events.Events, matches, count)
	})
	if errors.Is(err, errTaken) {
		return true, nil
	} else if err != nil {
		return true, err
	}
	change := backlog.Lane{Written: count}.Minus(job.backlog)
	for _, left := range rest {
		change = change.Plus(left.Backlog())
	}
	w.Backlog.Add(workspaceID, change)
	return true, nil
}

// match returns the matches of each of the first events, and their number.
func match(rows []*peerv1.Subscription, events []*history.Event, meter *index.Meter) (matches [][]*index.Subscription, count int) {
	subscriptions := index.New()
	for _, row := range rows {
		if subscription, live := view.Matchable(row); live {
			subscriptions.Put(subscription)
		}
	}
	started := time.Now()
	for _, event := range events {
		found, skipped := subscriptions.MatchWithin(event.ForMatching(), meter)
		if len(skipped) > 0 {
			break
		}
		if matches, count = append(matches, found), count+len(found); count >= turnMatches || time.Since(started) >= turnTime {
			break
		}
	}
	return matches, count
}

// write leaves matches in the workspace's lane. The dispatcher cancels those whose event or subscription no longer stands, as it does any.
// Every row is tracked, since past versions of subscriptions do not say which are ordered.
func (w *Worker) write(ctx context.Context, workspaceID string, events []*history.Event, matches [][]*index.Subscription, count int) error {
	if count == 0 {
		return nil
	}
	erased, err := w.History.ErasedSince(ctx, events)
	if err != nil {
		return err
	}
	now := w.History.Now()
	key, err := keys.Reserve(ctx, w.History.DB, count, now)
	if err != nil {
		return err
	}
	var rows pack.Rows
	for i, found := range matches {
		if slices.Contains(erased, events[i].Key) {
			continue
		}
		for _, subscription := range found {
			rows.Add(events[i].Key, len(events[i].Data), func() *peerv1.MatchedEvent { return events[i].MatchedAt(now) }, key, subscription)
			key++
		}
	}
	for _, row := range rows {
		if err := outbox.WriteTracked(ctx, w.History.DB, workspaceID, row.Matches, row.First(), row.MatchBatch); err != nil {
			return err
		}
	}
	return nil
}
