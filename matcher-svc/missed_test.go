package matcher_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// anHourLater moves the clock, and returns the time as the feed writes it.
func (f *fixture) anHourLater() int64 {
	f.clock.Advance(time.Hour)
	return f.clock.Now().UnixMicro()
}

// missed follows MatchMissed to its end, as the dispatcher does. A page also ends when its time is up, so a slow machine has more of them.
func (f *fixture) missed(subscriptionID string, since, until int64) (events []*peerv1.MatchedEvent, pages []*peerv1.MatchMissedResponse) {
	f.t.Helper()
	req := &peerv1.MatchMissedRequest{SubscriptionId: subscriptionID, Since: since, Until: until}
	for more := true; more; {
		page, err := f.events.MatchMissed(f.t.Context(), req)
		require.NoError(f.t, err)
		events, pages = append(events, page.GetBatch().GetEvents()...), append(pages, page)
		req.After, more = page.GetAfter(), page.GetMore()
	}
	return events, pages
}

func (f *fixture) publishOrders(workspaceID, prefix string, count int) (ids []string) {
	f.t.Helper()
	var batch []*postriderv1.PublishRequest
	for i := range count {
		ids = append(ids, fmt.Sprint(prefix, i))
		batch = append(batch, order(workspaceID, ids[i]))
	}
	for part := range slices.Chunk(batch, 1000) {
		_, err := f.publishBatch(part...)
		require.NoError(f.t, err)
	}
	return ids
}

func paused(id string, pauses ...*peerv1.Interval) *peerv1.Subscription {
	row := subscription(id, "acme", "order.*")
	row.Pauses = pauses
	return row
}

func eventIDs(events []*peerv1.MatchedEvent) (ids []string) {
	for _, event := range events {
		ids = append(ids, event.GetId())
	}
	return ids
}

func TestMissedEventsAreThoseWantedWhilePausedAndNotLapsed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("acme", "before"))
	pause := &peerv1.Interval{Start: f.anHourLater()}
	f.publish(order("acme", "own"))
	f.publish(order("globex", "foreign"))
	unwanted := order("acme", "unwanted")
	unwanted.Type = "parcel.sent"
	f.publish(unwanted)
	lapse := &peerv1.Interval{Start: f.anHourLater()}
	f.publish(order("acme", "lapsed"))
	lapse.End = f.anHourLater()
	f.publish(order("", "broadcast"))
	pause.End = f.anHourLater()
	f.publish(order("acme", "after"))
	f.feed.putWorkspace(&peerv1.Workspace{Id: "acme", Lapses: []*peerv1.Interval{lapse}})
	f.feed.put(paused("wh", pause))

	now := f.anHourLater()
	events, _ := f.missed("wh", 0, now)
	require.Equal(t, []string{"own", "broadcast"}, eventIDs(events))
	previousKey := now - 1
	for _, event := range events {
		require.GreaterOrEqual(t, event.GetMatchedAt(), now)
		require.Len(t, event.GetMatches(), 1)
		match := event.GetMatches()[0]
		require.Greater(t, match.GetKey(), previousKey)
		require.Equal(t, []any{"acme", "wh", int64(7)}, []any{match.GetWorkspaceId(), match.GetSubscriptionId(), match.GetGeneration()})
		previousKey = match.GetKey()
	}
	require.Zero(t, f.count("outbox"))

	events, _ = f.missed("wh", lapse.GetEnd(), now)
	require.Equal(t, []string{"broadcast"}, eventIDs(events))
	events, _ = f.missed("wh", 0, lapse.GetEnd())
	require.Equal(t, []string{"own"}, eventIDs(events))
}

func TestSupersededAndExpiredEventsAreNotMissed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	pause := &peerv1.Interval{Start: f.anHourLater()}
	f.publish(revised(order("acme", "superseded"), "p1", "A"))
	f.publish(revised(order("acme", "current"), "p1", "B"))
	expired, fresh := order("acme", "expired"), order("acme", "fresh")
	expired.ExpiresAt, fresh.ExpiresAt = timestamppb.New(f.clock.Now().Add(time.Minute)), timestamppb.New(f.clock.Now().Add(2*time.Hour))
	f.publish(expired)
	f.publish(fresh)
	f.feed.put(paused("wh", pause))

	events, _ := f.missed("wh", 0, f.anHourLater())
	require.Equal(t, []string{"current", "fresh"}, eventIDs(events))
}

func TestTestModeRemovedAndUnknownSubscriptionsMissNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	pause := &peerv1.Interval{Start: f.anHourLater()}
	f.publish(order("acme", "1"))
	test, removed := paused("test", pause), paused("removed", pause)
	test.TestMode, removed.Removed = true, true
	f.feed.put(test, removed, paused("live", pause), paused("never-paused"))

	for id, want := range map[string]int{"live": 1, "test": 0, "removed": 0, "never-paused": 0, "unknown": 0} {
		events, _ := f.missed(id, 0, math.MaxInt64)
		require.Len(t, events, want, id)
	}
}

func TestMissedEventsComeInPagesThatSkipTheTimeBetweenPauses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first := &peerv1.Interval{Start: f.anHourLater()}
	want := slices.Concat(f.publishOrders("", "a", 600), f.publishOrders("acme", "b", 600))
	first.End = f.anHourLater()
	f.anHourLater()
	f.publishOrders("acme", "between", 3000)
	second := &peerv1.Interval{Start: f.anHourLater()}
	want = append(want, f.publishOrders("acme", "c", 5)...)
	f.feed.put(paused("wh", first, second))

	events, pages := f.missed("wh", 0, math.MaxInt64)
	require.Equal(t, want, eventIDs(events))
	var cursors []int64
	for _, page := range pages {
		require.LessOrEqual(t, len(page.GetBatch().GetEvents()), 1000)
		cursors = append(cursors, page.GetAfter())
	}
	require.Contains(t, cursors, second.GetStart()-1, "no page leads straight to the second pause")
}

func TestAPageOfMissedEventsIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	pause := &peerv1.Interval{Start: f.anHourLater()}
	for range 9 {
		large := order("acme", "")
		large.Data = fmt.Appendf(nil, `{"text":%q}`, strings.Repeat("x", 1_000_000))
		f.publish(large)
	}
	f.feed.put(paused("wh", pause))

	events, pages := f.missed("wh", 0, math.MaxInt64)
	require.Len(t, events, 9)
	for _, page := range pages {
		require.LessOrEqual(t, len(page.GetBatch().GetEvents()), 4)
	}
}
