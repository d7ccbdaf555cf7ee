package schedule

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func TestThereIsRoomOnlyOnceAClaimLeavesNothingThatCouldStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for i := range 3 * claimSize / 32 {
		r.add(subscription("acme", fmt.Sprint("wh_", i), 32), 32)
	}
	room := r.caughtUp.Next()

	r.round(Load{Slots: 4096, Used: 4096})
	require.False(t, isClosed(room), "every slot is taken")

	r.advance(pollInterval)
	started := 0
	for !isClosed(room) {
		leases, _ := r.round(idle)
		started += len(leases)
	}
	require.Equal(t, 3*claimSize, started)
}

func TestABacklogBehindItsOwnLimitLeavesRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add(subscription("acme", "wh_slow", 2), 100)
	room := r.caughtUp.Next()

	leases, _ := r.round(idle)
	require.Len(t, leases, 2)
	require.True(t, isClosed(room))
}

func TestAwaitRoomWakesTheClaimer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.round(idle)
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		r.AwaitRoom(t.Context(), time.Hour)
	}()
	<-r.wake
	r.round(idle)
	<-returned
}
