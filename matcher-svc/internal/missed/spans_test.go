package missed

import (
	"testing"

	"github.com/stretchr/testify/assert"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func intervals(bounds ...int64) (list []*peerv1.Interval) {
	for i := 0; i < len(bounds); i += 2 {
		list = append(list, &peerv1.Interval{Start: bounds[i], End: bounds[i+1]})
	}
	return list
}

func TestOnlyPausedTimeOutsideLapsesIsRecoverable(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pauses, lapses []*peerv1.Interval
		want           spans
	}{
		"never paused":           {nil, intervals(20, 30), nil},
		"cut to what was asked":  {intervals(1, 5, 6, 20, 90, 200, 300, 400), nil, spans{{10, 20}, {90, 100}}},
		"still paused":           {intervals(50, 0), nil, spans{{50, 100}}},
		"lapses inside a pause":  {intervals(20, 80), intervals(30, 40, 50, 60), spans{{20, 30}, {40, 50}, {60, 80}}},
		"lapses outside a pause": {intervals(20, 30), intervals(1, 20, 30, 60), spans{{20, 30}}},
		"a lapse over two":       {intervals(20, 40, 50, 70), intervals(30, 60), spans{{20, 30}, {60, 70}}},
		"still lapsed":           {intervals(20, 40, 50, 0), intervals(30, 0), spans{{20, 30}}},
	} {
		assert.Equal(t, c.want, recoverable(span{10, 100}, c.pauses, c.lapses), name)
	}
}

func TestAScanSkipsTheTimeBetweenPauses(t *testing.T) {
	t.Parallel()
	const second = 10 * maxKeySkew
	paused := spans{{10, 20}, {second, second + 10}}
	for name, c := range map[string]struct {
		key, acceptedAt, after int64
		more                   bool
	}{
		"inside a pause":           {15, 15, 15, true},
		"just after one":           {25, 25, 25, true},
		"well after one":           {2 * maxKeySkew, 2 * maxKeySkew, second - 1, true},
		"a key ahead of the clock": {3 * second, 15, 3 * second, true},
		"well after the last":      {2 * second, 2 * second, 2 * second, false},
	} {
		after, more := paused.next(c.key, c.acceptedAt)
		assert.Equal(t, c.after, after, name)
		assert.Equal(t, c.more, more, name)
	}
}
