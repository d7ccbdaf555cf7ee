package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

func (r *rig) offer(to *delivery.Destination, queued []delivery.Queued) []Lease {
	r.t.Helper()
	leases, _, err := r.Claim(r.t.Context(), idle, Offer{To: to, Queued: queued})
	require.NoError(r.t, err)
	return leases
}

func ahead(to *delivery.Destination, leases int) Load {
	return Load{Slots: idle.Slots, Ahead: []Ahead{{WorkspaceID: to.WorkspaceID, SubscriptionID: to.SubscriptionID, Leases: leases}}}
}

func TestAnOfferGetsTheSlotsThatTheLimitsLeave(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	capped, paced := subscription("ws", "capped", 3), subscription("ws", "paced", 10)
	paced.RateLimit = 1
	offered := r.match(capped, 5)

	leases := r.offer(capped, offered)
	assert.Equal(t, keysOf(offered[:3]), leaseKeys(leases))
	assert.Empty(t, r.offer(capped, r.match(capped, 1)))
	assert.Len(t, r.offer(paced, r.match(paced, 5)), 1)
	assert.Zero(t, r.queueLength(capped), "the rest are the caller's to add")
}

func TestAnOfferPassesNothingThatIsDueAndNoHold(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arrange func(*rig, *delivery.Destination)
		granted int
	}{
		"a retry in an hour": {func(r *rig, to *delivery.Destination) {
			retry := r.match(to, 1)
			retry[0].DueAt = r.time.Add(time.Hour)
			r.apply(Add("ws", to, retry...))
		}, 1},
		"a match from a clock that is ahead": {func(r *rig, to *delivery.Destination) {
			early := r.match(to, 1)
			early[0].DueAt = r.time.Add(100 * time.Millisecond)
			r.apply(Add("ws", to, early...))
		}, 0},
		"a backlog that only Postgres has": {func(r *rig, to *delivery.Destination) {
			r.add(to, queueCapacity+1)
			require.NoError(r.t, r.client.Del(r.t.Context(), queueKey(to)).Err())
		}, 0},
		"a hold that is over": {func(r *rig, to *delivery.Destination) {
			retry := r.match(to, 1)
			retry[0].DueAt = r.time.Add(time.Hour)
			r.apply(Add("ws", to, retry...).Holding(r.time.Add(-time.Second)))
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, to := newRig(t), subscription("ws", "sub", 10)
			c.arrange(r, to)
			assert.Len(t, r.offer(to, r.match(to, 1)), c.granted)
		})
	}
}

func TestADeliveryInFlightGetsNoSecondLeaseAndAnOfferLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	r, to := newRig(t), subscription("ws", "sub", 10)
	offered := r.match(to, 2)
	leases := r.offer(to, offered)
	require.Len(t, leases, 2)
	assert.Empty(t, r.offer(to, offered))

	r.release(Answered, leases...)
	r.take(idle)
	assert.Empty(t, r.lastingKeys())
}

func TestLeasesTakenAheadKeepTheCapAcrossDispatchers(t *testing.T) {
	t.Parallel()
	r, to := newRig(t), subscription("ws", "sub", 4)
	other := New(r.client, r.now)
	queued := r.add(to, 1)
	theirs := r.takeWith(other, idle)
	require.Len(t, theirs, 1)
	queued = append(queued, r.add(to, 100)...)

	mine := r.take(ahead(to, 10))
	require.Equal(t, keysOf(queued[1:14]), leaseKeys(mine))
	assert.Equal(t, 3, mine[0].Concurrency, "the other dispatcher is sending one")
	assert.True(t, mine[0].AtLimit)

	other.Release(theirs[0], Answered)
	assert.Empty(t, r.takeWith(other, ahead(to, 100)))
	r.release(Answered, mine[0])
	more := r.take(ahead(to, 10))
	require.Len(t, more, 2)
	assert.Equal(t, 4, more[0].Concurrency)
}

func TestNothingIsTakenAheadUnderARateLimitOrAfterATimeout(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	paced, slow := subscription("ws", "paced", 2), subscription("ws", "slow", 2)
	paced.RateLimit = 1000
	r.add(paced, 50)
	taken := 0
	for range 10 {
		taken += len(r.take(ahead(paced, 10)))
		r.advance(10 * time.Millisecond)
	}
	assert.Equal(t, 2, taken)

	r.add(slow, 50)
	r.release(TimedOut, r.take(idle)...)
	assert.Len(t, r.take(ahead(slow, 10)), 1)
}

func TestAReleaseThatMayWaitCausesNoCallBeforeItsTime(t *testing.T) {
	t.Parallel()
	r, to := newRig(t), subscription("ws", "sub", 1)
	r.add(to, 2)
	r.ReleaseWithin(r.take(idle)[0], Answered, 20*time.Millisecond)
	assert.False(t, r.wantsVisit(r.Schedule))
	r.advance(20 * time.Millisecond)
	assert.Len(t, r.take(idle), 1)
}
