package feed_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

func TestIntervalsKeepThirtyDays(t *testing.T) {
	t.Parallel()
	day := func(n int64) int64 { return n * (24 * time.Hour).Microseconds() }
	now := day(100)
	for name, c := range map[string]struct {
		before feed.Intervals
		holds  bool
		after  feed.Intervals
	}{
		"an interval begins":                      {nil, true, feed.Intervals{now}},
		"none is there to end":                    {nil, false, nil},
		"a lasting one goes on":                   {feed.Intervals{day(1)}, true, feed.Intervals{day(1)}},
		"a long one ends, and is kept":            {feed.Intervals{day(1)}, false, feed.Intervals{day(1), now}},
		"an old one is dropped":                   {feed.Intervals{day(1), day(69), day(69), day(70)}, true, feed.Intervals{day(69), day(70), now}},
		"a slow clock ends none before its start": {feed.Intervals{now + 5}, false, feed.Intervals{now + 5, now + 5}},
	} {
		assert.Equal(t, c.after, c.before.Set(c.holds, time.UnixMicro(now)), name)
	}
}

func TestTooManyIntervalsAreMergedFromTheOldest(t *testing.T) {
	t.Parallel()
	var intervals feed.Intervals
	for moment := range int64(1000) {
		intervals = intervals.Set(moment%2 == 0, time.UnixMicro(moment+1))
	}
	assert.Len(t, intervals, 200)
	assert.Equal(t, feed.Intervals{1, 802, 803, 804}, intervals[:4])
	assert.Equal(t, feed.Intervals{999, 1000}, intervals[198:])
}
