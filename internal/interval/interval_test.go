package interval_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/internal/interval"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func TestAPauseWithoutItsMarginEndsAtTheResume(t *testing.T) {
	t.Parallel()
	// Paused at 10 and resumed at 20; then paused at 40, 51 and 90, and resumed at 50 and 52.
	const second = 1_000_000
	pauses := interval.WithoutMargins([]*peerv1.Interval{
		{Start: 10 * second, End: 25 * second}, {Start: 40 * second, End: 55 * second}, {Start: 55 * second, End: 57 * second}, {Start: 90 * second},
	})
	for at, paused := range map[int64]bool{9: false, 10: true, 19: true, 20: false, 40: true, 51: true, 52: false, 56: false, 90: true, 999: true} {
		assert.Equal(t, paused, interval.Covers(pauses, time.Unix(at, 0)), at)
	}
}
