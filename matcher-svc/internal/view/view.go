// Package view owns the matcher's copy of the workspaces, subscriptions and schemas,
// which it keeps current by following the change feed.
package view

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/postrider-dev/postrider/internal/changefeed"
	"github.com/postrider-dev/postrider/internal/filter"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// View is the state of subscriptions-svc at one position of its feed. But for Schemas, Lapses
// and Position, it is not safe for concurrent use, so no caller can join another's catching up.
type View struct {
	feed     peerv1.FeedServiceClient
	position atomic.Int64
	// complete is set if the last CatchUp reached the end of the feed.
	complete bool
	// lapsed has an entry for every workspace.
	lapsed map[string]bool
	// erased holds the workspaces that are gone, for as long as the index has subscriptions of theirs.
	erased map[string]bool
	// changedAt holds the position of the last change to any of a workspace's subscriptions.
	changedAt map[string]int64
	// lapses holds the []*peerv1.Interval of each workspace that has ever had any.
	lapses sync.Map
	// active holds the subscriptions that are enabled and in live mode.
	active  *index.Index
	large   largeRules
	schemas atomic.Pointer[Schemas]
}

// New returns an empty view, which the first CatchUp fills.
func New(feed peerv1.FeedServiceClient) *View {
	return &View{feed: feed, lapsed: map[string]bool{}, erased: map[string]bool{}, changedAt: map[string]int64{}, active: index.New(), large: newLargeRules()}
}

// CatchUp applies every change that was acknowledged before the call. After an
// error the view may be incomplete, and the next call goes on from where this one stopped.
func (v *View) CatchUp(ctx context.Context) error {
	v.complete = false
	for page, err := range changefeed.PagesWithRules(ctx, v.feed, v.Position()) {
		if err != nil {
			return err
		}
		v.apply(page)
	}
	v.complete = true
	return nil
}

// Complete reports whether the view is the state at its position. After a failed CatchUp it may lack rows.
func (v *View) Complete() bool { return v.complete }

func (v *View) apply(page *peerv1.ChangesResponse) {
	for _, workspace := range page.GetWorkspaces() {
		if workspace.GetErased() {
			v.erase(workspace.GetId())
			continue
		}
		if v.erased[workspace.GetId()] { // its id is used again
			v.drop(workspace.GetId(), math.MaxInt)
		}
		v.lapsed[workspace.GetId()] = workspace.GetLapsed()
		if lapses := workspace.GetLapses(); len(lapses) > 0 {
			v.lapses.Store(workspace.GetId(), lapses)
		}
	}
	for _, subscription := range page.GetSubscriptions() {
		v.changedAt[subscription.GetWorkspaceId()] = page.GetPosition()
		if v.large.admit(v.changeOf(subscription)) {
			v.put(subscription)
		}
	}
	if changes := page.GetEventTypes(); len(changes) > 0 {
		schemas := v.Schemas().with(changes)
		v.schemas.Store(&schemas)
	}
	v.position.Store(page.GetPosition())
}

func (v *View) put(row *peerv1.Subscription) {
	if row.GetEnabled() {
		if matchable, live := Matchable(row); live {
			v.active.Put(matchable)
			return
		}
	}
	v.active.Remove(row.GetId())
}

// Matchable returns what matching needs of a row of the feed, paused or not.
// It reports false for a subscription that no published event reaches.
func Matchable(row *peerv1.Subscription) (*index.Subscription, bool) {
	if row.GetRemoved() || row.GetTestMode() {
		return nil, false
	}
	subscription := &index.Subscription{
		ID: row.GetId(), WorkspaceID: row.GetWorkspaceId(), Generation: row.GetGeneration(), Events: row.GetEvents(), Ordered: row.GetOrdering() != "",
	}
	if raw := row.GetFilter(); len(raw) > 0 {
		var err error
		// Filters are checked before they are stored. One that this version cannot read must not match everything.
		if subscription.Filter, err = filter.ParseStored(raw); err != nil {
			return nil, false
		}
	}
	return subscription, true
}

// Schemas returns the schemas as of the last change applied. Any goroutine may call it.
func (v *View) Schemas() Schemas {
	if schemas := v.schemas.Load(); schemas != nil {
		return *schemas
	}
	return nil
}

// Position returns how far the view has followed the feed.
func (v *View) Position() int64 { return v.position.Load() }

// HasAudience reports whether audience is the broadcast or a workspace that exists.
func (v *View) HasAudience(audience string) bool {
	_, known := v.lapsed[audience]
	return known || audience == index.Broadcast
}

// ChangedAt returns a position at which a workspace's subscriptions stood as they do now. It stays the same until one changes.
func (v *View) ChangedAt(workspaceID string) int64 { return v.changedAt[workspaceID] }

// Count returns how many subscriptions of a workspace are indexed.
func (v *View) Count(workspaceID string) int { return v.active.Count(workspaceID) }

// Size returns the length of a workspace's rules. One that waits to be indexed counts as the least that it can be.
func (v *View) Size(workspaceID string) int {
	return v.active.Size(workspaceID) + smallRules*len(v.large.waiting[workspaceID])
}

// Match returns the subscriptions that should get the event. It leaves out, and names, the workspaces
// that may want it but have passed their budget, or have changes that are yet to be indexed.
func (v *View) Match(event index.Event, meter *index.Meter) (matched []*index.Subscription, skipped []string) {
	var behind []string
	if event.Audience == index.Broadcast {
		behind = slices.Collect(maps.Keys(v.large.waiting))
	} else if v.large.waiting[event.Audience] != nil {
		behind = []string{event.Audience}
	}
	for _, workspaceID := range behind {
		meter.Skip(workspaceID)
	}
	matched, skipped = v.active.MatchWithin(event, meter)
	skipped = append(skipped, behind...)
	slices.Sort(skipped)
	stopped := func(workspaceID string) bool { return v.lapsed[workspaceID] || v.erased[workspaceID] }
	return slices.DeleteFunc(matched, func(s *index.Subscription) bool { return stopped(s.WorkspaceID) }), slices.DeleteFunc(slices.Compact(skipped), stopped)
}
