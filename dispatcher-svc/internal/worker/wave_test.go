package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAWaveIsAwaitedUntilItEndsButNeverForLong(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		attempts    int
		take, waits time.Duration
	}{
		"a lone attempt":  {1, time.Minute, 0},
		"quick receivers": {32, time.Millisecond, time.Millisecond},
		"a few that hang": {3, time.Minute, 3 * waitPerAttempt},
		"many that hang":  {100, time.Minute, longestWait},
		"an ample round":  {ampleWave, time.Minute, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, started := newWave(), time.Now()
			for range c.attempts {
				w.add()
				time.AfterFunc(c.take, w.done)
			}
			w.await()
			assert.Equal(t, c.waits, time.Since(started), name)
		})
	}
}
