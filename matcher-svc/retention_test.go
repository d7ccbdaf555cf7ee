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

func TestARetentionOfNothingStopsTheStart(t *testing.T) {
	t.Parallel()
	env := service.Env{Listener: (&fixture{t: t}).listen()}
	require.ErrorContains(t, matcher.Run(t.Context(), matcher.Config{}, env), "POSTRIDER_RETENTION")
}
