package delivery

import (
	"math"
	"testing"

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
