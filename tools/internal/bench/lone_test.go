package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestIdleActivityIsSubtractedForTheTimeMeasured(t *testing.T) {
	t.Parallel()
	reading := func(seconds, trips int64) activity {
		return activity{counters: [counterKinds]int64{redisRoundTrips: trips}, elapsed: time.Duration(seconds) * time.Second}
	}
	var busy activity
	busy.addSpan(reading(1, 100), reading(2, 125))
	busy.addSpan(reading(7, 300), reading(8, 327))
	assert.InDelta(t, 12, busy.beyond(reading(10, 200), redisRoundTrips), 1e-9)
}
