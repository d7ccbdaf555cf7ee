package feed_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

func TestSpellsKeepThirtyDays(t *testing.T) {
	t.Parallel()
	day := func(n int64) int64 { return n * (24 * time.Hour).Microseconds() }
	now := day(100)
	for name, c := range map[string]struct {
		before feed.Spells
		holds  bool
		after  feed.Spells
	}{
		"a spell begins":                          {nil, true, feed.Spells{now}},
		"none is there to end":                    {nil, false, nil},
		"a lasting one goes on":                   {feed.Spells{day(1)}, true, feed.Spells{day(1)}},
		"a long one ends, and is kept":            {feed.Spells{day(1)}, false, feed.Spells{day(1), now}},
		"an old one is dropped":                   {feed.Spells{day(1), day(69), day(69), day(70)}, true, feed.Spells{day(69), day(70), now}},
		"a slow clock ends none before its start": {feed.Spells{now + 5}, false, feed.Spells{now + 5, now + 5}},
	} {
		assert.Equal(t, c.after, c.before.Set(c.holds, time.UnixMicro(now)), name)
	}
}

func TestTooManySpellsAreMergedFromTheOldest(t *testing.T) {
	t.Parallel()
	var spells feed.Spells
	for moment := range int64(1000) {
		spells = spells.Set(moment%2 == 0, time.UnixMicro(moment+1))
	}
	assert.Len(t, spells, 200)
	assert.Equal(t, feed.Spells{1, 802, 803, 804}, spells[:4])
	assert.Equal(t, feed.Spells{999, 1000}, spells[198:])
}
