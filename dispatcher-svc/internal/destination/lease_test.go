package destination

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const roundTrip = 10 * time.Millisecond

// slowFeed answers after a round trip, with a lease of leaseMS, or with an error once it is down.
type slowFeed struct {
	leaseMS int32
	reads   atomic.Int64
	down    atomic.Bool
}

func (f *slowFeed) read(context.Context) (*peerv1.ChangesResponse, error) {
	f.reads.Add(1)
	time.Sleep(roundTrip)
	if f.down.Load() {
		return nil, errors.New("down")
	}
	return &peerv1.ChangesResponse{LeaseMs: f.leaseMS}, nil
}

func timeAwait(t *testing.T, l *lease) time.Duration {
	t.Helper()
	asked := time.Now()
	require.NoError(t, l.await(t.Context()))
	return time.Since(asked)
}

func TestALeaseInUseIsRenewedAheadAndOneThatHasEndedIsWaitedFor(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		feed := &slowFeed{leaseMS: 50}
		l := newLease(feed.read)
		defer l.close()
		assert.Equal(t, roundTrip, timeAwait(t, l))
		for range 260 {
			time.Sleep(time.Millisecond)
			assert.Zero(t, timeAwait(t, l))
		}
		assert.EqualValues(t, 11, feed.reads.Load())

		time.Sleep(50 * time.Millisecond)
		assert.Equal(t, roundTrip, timeAwait(t, l))
	})
}

func TestALeaseCountsFromTheStartOfItsReadAndEndsInAnOutage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		feed, started := &slowFeed{leaseMS: 50}, time.Now()
		l := newLease(feed.read)
		defer l.close()
		timeAwait(t, l)
		feed.down.Store(true)

		time.Sleep(time.Until(started.Add(50 * time.Millisecond)))
		require.NoError(t, l.await(t.Context()))
		time.Sleep(time.Nanosecond)
		assert.Error(t, l.await(t.Context()))
	})
}

func TestWithoutALeaseEachCallReads(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		l := newLease(new(slowFeed).read)
		defer l.close()
		for range 3 {
			assert.Equal(t, roundTrip, timeAwait(t, l))
		}
	})
}
