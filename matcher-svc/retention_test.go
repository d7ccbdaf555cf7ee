package matcher_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/service"
	matcher "github.com/postrider-dev/postrider/matcher-svc"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func TestEventsAreKeptForSevenDays(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.feed.put(paused("wh", &peerv1.Interval{Start: f.anHourLater()}))
	f.publishOrders("acme", "old", 2500)
	_, err := f.db.Exec(t.Context(), `DELETE FROM outbox`) // as the dispatcher would
	require.NoError(t, err)
	f.clock.Advance(retention - time.Hour)
	f.publish(order("acme", "new"))
	require.NotNil(t, f.find("acme", "old0"))

	f.anHourLater()
	require.Nil(t, f.find("acme", "old0"))
	events, _ := f.missed("wh", 0, math.MaxInt64)
	require.Equal(t, []string{"new"}, eventIDs(events))

	require.Eventually(t, func() bool { return f.count("events") == 1 }, time.Minute, 20*time.Millisecond)
	require.NotNil(t, f.find("acme", "new"))
	require.False(t, f.publish(order("acme", "old0")).GetDuplicate())
}

func TestAnEventIsKeptUntilItsMatchesAreAcknowledged(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("acme", "unmatched"))
	f.feed.put(subscription("wh", "acme", "*"))
	f.publish(order("acme", "matched"))
	f.clock.Advance(2 * retention)
	f.awaitSQL(`SELECT array_agg(id) = '{matched}' FROM events`)

	taken := f.take()
	require.Len(t, taken, 1)
	require.JSONEq(t, `{"n":1}`, string(taken[0].GetData()))
	require.Equal(t, taken[0].GetMatchedAt()+retention.Microseconds(), taken[0].GetKeptUntil())
	found, err := f.events.FindEvent(t.Context(), &peerv1.FindEventRequest{Key: taken[0].GetKey()})
	require.NoError(t, err)
	require.Equal(t, taken[0].GetData(), found.GetEvent().GetData())

	_, err = f.db.Exec(t.Context(), `DELETE FROM outbox`)
	require.NoError(t, err)
	f.clock.Advance(time.Hour)
	f.awaitSQL(`SELECT count(*) = 0 FROM events`)
}

func TestARetentionOfNothingStopsTheStart(t *testing.T) {
	t.Parallel()
	env := service.Env{Listener: (&fixture{t: t}).listen()}
	require.ErrorContains(t, matcher.Run(t.Context(), matcher.Config{}, env), "POSTRIDER_RETENTION")
}
