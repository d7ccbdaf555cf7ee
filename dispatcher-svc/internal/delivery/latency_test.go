package delivery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLatencyIsRoundedUpToAStep(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	for d, want := range map[time.Duration]int{-time.Second: 1, 0: 1, ms: 1, ms + 1: 2, 64 * ms: 64, 65 * ms: 77, 100 * ms: 108, time.Second: 1024} {
		assert.Equal(t, want, LatencyBucket(d), "%v", d)
	}
}

func TestLatencyBucketsAreFewAndClose(t *testing.T) {
	t.Parallel()
	buckets := map[int]bool{}
	for ms := 1; ms <= 60_000; ms++ {
		bucket := LatencyBucket(time.Duration(ms) * time.Millisecond)
		if buckets[bucket] = true; bucket < ms || bucket > ms+ms/5+1 {
			t.Fatalf("%d ms is counted as %d", ms, bucket)
		}
	}
	assert.Less(t, len(buckets), 70)
}
