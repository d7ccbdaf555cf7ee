package destination

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// fakeFeed is a log of changes, in which the nth has position n.
type fakeFeed struct {
	peerv1.FeedServiceClient

	ring          keyring.Ring
	log           []*peerv1.ChangesResponse
	subscriptions map[string]*peerv1.Subscription
	lapsed        map[string]bool
	loaded        []string
	outage        error
	// afterSnapshot runs once, while an answer to Destinations is on its way.
	afterSnapshot func()
}

func (f *fakeFeed) put(workspaceID, id string, enabled bool) {
	f.subscriptions[id] = &peerv1.Subscription{Id: id, WorkspaceId: workspaceID, Enabled: enabled, Position: int64(len(f.log) + 1)}
	f.log = append(f.log, &peerv1.ChangesResponse{Subscriptions: []*peerv1.Subscription{f.subscriptions[id]}})
}

func (f *fakeFeed) lapse(workspaceID string) {
	f.lapsed[workspaceID] = true
	f.log = append(f.log, &peerv1.ChangesResponse{Workspaces: []*peerv1.Workspace{{Id: workspaceID}}})
}

func (f *fakeFeed) Changes(_ context.Context, req *peerv1.ChangesRequest, _ ...grpc.CallOption) (*peerv1.ChangesResponse, error) {
	newest := int64(len(f.log))
	if req.GetLimit() == 0 || f.outage != nil {
		return &peerv1.ChangesResponse{Position: newest}, f.outage
	}
	end := min(newest, req.GetSince()+int64(req.GetLimit()))
	page := &peerv1.ChangesResponse{Position: end, More: end < newest}
	for _, change := range f.log[req.GetSince():end] {
		page.Subscriptions = append(page.Subscriptions, change.GetSubscriptions()...)
		page.Workspaces = append(page.Workspaces, change.GetWorkspaces()...)
	}
	return page, nil
}

func (f *fakeFeed) Destinations(_ context.Context, req *peerv1.DestinationsRequest, _ ...grpc.CallOption) (*peerv1.DestinationsResponse, error) {
	if len(req.GetSubscriptionIds()) > pageSize {
		return nil, errors.New("too many ids")
	}
	snapshot := &peerv1.DestinationsResponse{Position: int64(len(f.log))}
	for _, id := range req.GetSubscriptionIds() {
		f.loaded = append(f.loaded, id)
		if subscription, known := f.subscriptions[id]; known {
			snapshot.Destinations = append(snapshot.Destinations, &peerv1.Destination{
				Subscription:      subscription,
				Workspace:         &peerv1.Workspace{Profile: "standard", Lapsed: f.lapsed[subscription.GetWorkspaceId()]},
				Url:               "https://receiver.example/hook",
				SealedCredentials: f.ring.Seal(nil, id),
			})
		}
	}
	if race := f.afterSnapshot; race != nil {
		f.afterSnapshot = nil
		race()
	}
	return snapshot, nil
}

func newCache(t *testing.T) (*Cache, *fakeFeed) {
	t.Helper()
	feed := &fakeFeed{subscriptions: map[string]*peerv1.Subscription{}, lapsed: map[string]bool{}}
	require.NoError(t, feed.ring.UnmarshalText([]byte(keyring.NewKey())))
	catalog, err := profile.Load("")
	require.NoError(t, err)
	cache, err := NewCache(feed, catalog, feed.ring)
	require.NoError(t, err)
	t.Cleanup(cache.Close)
	return cache, feed
}

func current(t *testing.T, cache *Cache, ids ...string) map[string]*delivery.Destination {
	t.Helper()
	found, err := cache.Current(t.Context(), ids...)
	require.NoError(t, err)
	return found
}

func TestOnlyWhatChangedIsLoadedAgain(t *testing.T) {
	t.Parallel()
	cache, feed := newCache(t)
	feed.put("one", "paused", true)
	feed.put("one", "untouched", true)
	feed.put("two", "lapsed", true)
	ids := []string{"paused", "untouched", "lapsed", "created", "paused"}
	before := current(t, cache, ids...)
	assert.True(t, before["created"].Removed)
	require.NoError(t, before["paused"].Unusable)
	current(t, cache, ids...)
	assert.Equal(t, ids[:4], feed.loaded)

	feed.loaded = nil
	feed.put("one", "paused", false)
	feed.put("one", "created", true)
	feed.lapse("two")
	after := current(t, cache, ids...)
	assert.True(t, after["paused"].Paused)
	assert.True(t, after["lapsed"].Lapsed)
	assert.False(t, after["created"].Removed)
	assert.Equal(t, []string{"paused", "lapsed", "created"}, feed.loaded)
}

func TestALoadThatAChangeOvertakesIsNotKept(t *testing.T) {
	t.Parallel()
	for name, othersCatchUp := range map[string]bool{"seen by another caller": true, "not seen yet": false} {
		cache, feed := newCache(t)
		feed.put("ws", "sub", true)
		feed.afterSnapshot = func() {
			if feed.put("ws", "sub", false); othersCatchUp {
				current(t, cache)
			}
		}
		require.False(t, current(t, cache, "sub")["sub"].Paused, name)
		assert.True(t, current(t, cache, "sub")["sub"].Paused, name)
	}
}

func TestAChangeBehindALargeImportIsNotMissed(t *testing.T) {
	t.Parallel()
	cache, feed := newCache(t)
	feed.put("ws", "sub", true)
	current(t, cache, "sub")
	for i := range pageSize + 1 {
		feed.put("ws", fmt.Sprint(i), true)
	}
	feed.put("ws", "sub", false)

	assert.True(t, current(t, cache, "sub")["sub"].Paused)
}

func TestABatchLargerThanTheCacheIsAnsweredWhole(t *testing.T) {
	t.Parallel()
	cache, feed := newCache(t)
	ids := make([]string, capacity+1)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	assert.Len(t, current(t, cache, ids...), len(ids))

	feed.loaded = nil
	slices.Reverse(ids)
	current(t, cache, ids...)
	assert.Equal(t, []string{"0"}, feed.loaded, "the least recently used made room")
}

func TestNothingStaleIsServedDuringAnOutage(t *testing.T) {
	t.Parallel()
	cache, feed := newCache(t)
	feed.put("ws", "sub", true)
	current(t, cache, "sub")

	feed.outage = errors.New("unavailable")
	_, err := cache.Current(t.Context(), "sub")
	require.ErrorIs(t, err, feed.outage)
}

func TestALostKeyMakesASubscriptionUnusableRatherThanUnsigned(t *testing.T) {
	t.Parallel()
	cache, feed := newCache(t)
	feed.put("ws", "sub", true)
	feed.ring = keyring.Ring{}
	require.NoError(t, feed.ring.UnmarshalText([]byte(keyring.NewKey())))

	require.ErrorIs(t, current(t, cache, "sub")["sub"].Unusable, keyring.ErrUnreadable)
}
