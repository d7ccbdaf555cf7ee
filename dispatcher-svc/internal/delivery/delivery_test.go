package delivery

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnIDLeadsBackToItsKey(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "dlv_10", ID(36))
	for _, key := range []int64{1, 1_800_000_000_000_000, math.MaxInt64} {
		parsed, ok := ParseID(ID(key))
		assert.True(t, ok)
		assert.Equal(t, key, parsed)
	}
}

func TestADeliveryHasOnlyOneID(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"", "dlv_", "abc", "evt_abc", "dlv_ABC", "dlv_0abc", "dlv_+abc", "dlv_abc ", "dlv_a\x00", "dlv_zzzzzzzzzzzzzz"} {
		_, ok := ParseID(id)
		assert.False(t, ok, "%q", id)
	}
}

func TestWeightGrowsWithThePayload(t *testing.T) {
	t.Parallel()
	for size, want := range map[int]int{0: 1, 64<<10 - 1: 1, 64 << 10: 2, 1 << 20: 17} {
		assert.Equal(t, want, (&Event{Data: make([]byte, size)}).Weight(), "%d bytes", size)
	}
}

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
