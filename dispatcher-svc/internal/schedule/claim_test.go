package schedule

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLeasesComeInMatchOrderAndDescribeTheirDelivery(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 100)
	to.Position = 7
	queued := append(r.add(to, 40), r.add(to, 40)...)

	leases := r.take(idle)
	require.Equal(t, keysOf(queued), leaseKeys(leases))
	queued[0].DueAt = time.Time{}
	assert.Equal(t, Lease{Queued: queued[0], Position: 7, Concurrency: 100}, leases[0])
}

func TestNothingIsOfferedBeforeItIsDue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 10)
	retry := r.match(to, 1)
	retry[0].DueAt = r.time.Add(time.Minute + time.Microsecond)
	r.apply(Add("ws", to, retry...))
	fresh := r.add(to, 1)

	assert.Equal(t, keysOf(fresh), leaseKeys(r.take(idle)))
	r.advance(time.Minute)
	assert.Empty(t, r.take(idle))
	r.advance(time.Millisecond)
	assert.Equal(t, keysOf(retry), leaseKeys(r.take(idle)))
}

func TestWorkspacesTakeTurnsHoweverManySubscriptionsTheyHave(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for i := range 20 {
		r.add(subscription("busy", fmt.Sprint("busy", i), 100), 100)
	}
	r.advance(time.Millisecond)
	r.add(subscription(neighbour("busy"), "quiet", claimSize), claimSize)

	leases, _ := r.round(idle)
	require.NotEmpty(t, leases)
	assert.Equal(t, len(leases)/2, bySubscription(leases)["quiet"])
}

func TestSubscriptionsTakeTurnsEvenWhenAClaimCannotServeThemAll(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const count = claimSize + 50
	var updates []Update
	for i := range count {
		to := subscription("ws", fmt.Sprint("sub", i), 100)
		updates = append(updates, Add("ws", to, r.match(to, 5)...))
	}
	r.apply(updates...)

	var leases []Lease
	for range 10 {
		if r.advance(time.Millisecond); len(leases) < count {
			more, _ := r.round(idle)
			leases = append(leases, more...)
		}
	}
	require.GreaterOrEqual(t, len(leases), count)
	assert.Len(t, bySubscription(leases[:count]), count, "nobody has a second turn before everybody has had one")
}

func TestTheConcurrencyCapHoldsAcrossDispatchers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := New(r.client, r.now)
	queued := r.add(subscription("ws", "sub", 3), 10)

	first := r.take(idle)
	require.Len(t, first, 3)
	assert.Empty(t, r.takeWith(other, idle))

	r.release(Answered, first[:2]...)
	require.NoError(t, r.Flush(t.Context()))
	r.advance(pollInterval)
	assert.Equal(t, keysOf(queued[3:5]), leaseKeys(r.takeWith(other, idle)))
	assert.Empty(t, r.take(idle))
}

func TestOlderLimitsDoNotReplaceNewerOnes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	newer := subscription("ws", "sub", 2)
	newer.Position = 2
	r.add(newer, 5)
	r.add(subscription("ws", "sub", 10), 5)

	assert.Len(t, r.take(idle), 2)
}

func TestTheRateLimitPacesAllDispatchersTogether(t *testing.T) {
	t.Parallel()
	for _, rate := range []int{1, 3, 200} {
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			other := New(r.client, r.now)
			to := subscription("ws", "sub", 1000)
			to.RateLimit = rate
			r.add(to, 1000)

			started := 0
			for range 100 { // two seconds
				started += len(r.take(idle)) + len(r.takeWith(other, idle))
				r.advance(20 * time.Millisecond)
			}
			assert.Equal(t, 1+rate*1980/1000, started)
		})
	}
}

func TestTheRateLimitOutlastsAnEmptyQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 10)
	to.RateLimit = 1
	r.add(to, 1)
	r.release(Answered, r.take(idle)...)
	r.take(idle)

	r.advance(999 * time.Millisecond)
	r.add(to, 1)
	assert.Empty(t, r.take(idle))
	r.advance(time.Millisecond)
	assert.Len(t, r.take(idle), 1)
}

func TestAnUnusedLeaseCostsNoTurnOfTheRateLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 10)
	to.RateLimit = 1
	r.add(to, 5)
	for _, ending := range []Ending{Unused, Unused, Answered} {
		taken := r.take(idle)
		require.Len(t, taken, 1)
		r.release(ending, taken...)
	}
	assert.Empty(t, r.take(idle))
}

func TestAHoldStopsEverythingThenLetsOneThroughUntilItIsLifted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 10)
	r.apply(Add("ws", to, r.match(to, 5)...).Holding(r.time.Add(2 * time.Second)))
	r.add(to, 1) // an update that says nothing of the hold keeps it
	assert.Empty(t, r.take(idle))

	r.advance(2 * time.Second)
	probe := r.take(idle)
	require.Len(t, probe, 1)
	assert.True(t, probe[0].OnHold)

	r.apply(Add("ws", to).Holding(time.Time{}))
	rest := r.take(idle)
	require.Len(t, rest, 5)
	assert.False(t, rest[0].OnHold)
}

func TestALongHoldIsLookedAtAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 10)
	r.apply(Add("ws", to, r.match(to, 5)...).Holding(r.time.Add(time.Hour)))

	r.advance(longestHold)
	assert.Len(t, r.take(idle), 1)
}

func TestAWorkspaceCannotFillThePool(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for i := range 80 {
		r.add(subscription("busy", fmt.Sprint("sub", i), 10), 10)
	}
	taken := len(r.take(Load{Slots: 100}))
	assert.Equal(t, 50, taken)

	r.add(subscription(neighbour("busy"), "quiet", 10), 1)
	leases := r.take(Load{Slots: 100, Used: taken, UsedBy: map[string]int{"busy": taken}})
	assert.Equal(t, map[string]int{"quiet": 1}, bySubscription(leases))
}

func TestASubscriptionEarnsALargerShareByAnswering(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add(subscription("ws", "sub", 100), 100)
	crowded := Load{Slots: 100, Used: 60}

	first := r.take(crowded)
	require.Len(t, first, 1)
	r.release(Answered, first...)
	assert.Len(t, r.take(crowded), 8)
}

func TestALargePayloadTakesSeveralSlots(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 100)
	queued := r.match(to, 20)
	for i := range queued {
		queued[i].Weight = 10
	}
	r.apply(Add("ws", to, queued...))

	assert.Len(t, r.take(Load{Slots: 100}), 3)
}

func TestASubscriptionThatTimesOutGetsOneSlotFromAPartOfThePool(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add(subscription("ws", "slow", 4), 20)
	r.release(TimedOut, r.take(idle)...)
	r.add(subscription("ws", "healthy", 4), 1)

	slowPartFull := Load{Slots: 100, Used: 25, UsedSlow: 25}
	assert.Equal(t, map[string]int{"healthy": 1}, bySubscription(r.take(slowPartFull)))

	r.advance(time.Second)
	only := r.take(idle)
	require.Len(t, only, 1)
	assert.True(t, only[0].Slow)

	r.release(Answered, only...)
	assert.Len(t, r.take(idle), 4)
}

func TestASlotComesBackWhenItsLeaseEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 1)
	queued := r.add(to, 2)
	require.Len(t, r.take(idle), 1)

	r.advance(to.Lease() - time.Millisecond)
	assert.Empty(t, r.take(idle))
	r.advance(time.Millisecond)
	assert.Equal(t, keysOf(queued[1:]), leaseKeys(r.take(idle)))
}

func TestAReturnedLeaseGoesToTheFront(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add(subscription("ws", "sub", 2), 5)
	first := r.take(idle)

	r.release(Returned, first...)
	assert.Equal(t, first, r.take(idle))
}

// faultyLink fails scripts while it is broken, before or after Redis has run them.
type faultyLink struct{ losesCalls, losesAnswers atomic.Bool }

var errLink = errors.New("the link is broken")

func (*faultyLink) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*faultyLink) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (l *faultyLink) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if l.losesCalls.Load() {
			return errLink
		}
		if err := next(ctx, cmd); err != nil || !l.losesAnswers.Load() {
			return err
		}
		return errLink
	}
}

func (r *rig) failOneClaim(fault *atomic.Bool) {
	r.t.Helper()
	fault.Store(true)
	_, _, err := r.Claim(r.t.Context(), idle)
	require.ErrorIs(r.t, err, errLink)
	fault.Store(false)
}

func TestAClaimWhoseAnswerWasLostGetsTheSameLeases(t *testing.T) {
	t.Parallel()
	r, link := newRig(t), new(faultyLink)
	r.client.AddHook(link)
	r.take(idle)
	queued := r.add(subscription("ws", "sub", 3), 10)

	r.failOneClaim(&link.losesAnswers)
	r.advance(pollInterval)
	assert.Equal(t, keysOf(queued[:3]), leaseKeys(r.take(idle)))
}

func TestARepeatedClaimDoesNotFreeTheSlotsThatItLeased(t *testing.T) {
	t.Parallel()
	r, link := newRig(t), new(faultyLink)
	r.client.AddHook(link)
	queued := r.add(subscription("ws", "sub", 2), 10)
	first := r.take(idle)

	r.release(Returned, first[0])
	r.failOneClaim(&link.losesAnswers)
	r.release(Answered, first[1])
	assert.Equal(t, []int64{queued[0].Key, queued[2].Key}, leaseKeys(r.take(idle)))
}

func TestFlushSendsTheReleasesOfAFailedClaim(t *testing.T) {
	t.Parallel()
	r, link := newRig(t), new(faultyLink)
	r.client.AddHook(link)
	r.add(subscription("ws", "sub", 2), 2)
	r.release(Answered, r.take(idle)...)

	r.failOneClaim(&link.losesCalls)
	require.NoError(t, r.Flush(t.Context()))
	assert.Empty(t, r.lastingKeys())
}

func TestTheClaimerRestsWhenNothingCanStart(t *testing.T) {
	t.Parallel()
	for name, load := range map[string]Load{
		"the pool is full":            {Slots: 100, Used: 100},
		"the workspace has its share": {Slots: 100, Used: 50, UsedBy: map[string]int{"ws": 50}},
		"the payload is too large":    {Slots: 100, Used: 95},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			to := subscription("ws", "sub", 10)
			queued := r.match(to, 1)
			queued[0].Weight = 10
			r.apply(Add("ws", to, queued...))

			assert.Empty(t, r.take(load))
			r.advance(time.Millisecond)
			assert.False(t, r.wantsVisit(r.Schedule))
			r.advance(pollInterval)
			assert.Len(t, r.take(idle), 1)
		})
	}
}

func TestRedisIsEmptyAfterADrain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for i := range 12 {
		to := subscription(fmt.Sprint("ws", i%5), fmt.Sprint("sub", i), 4)
		to.RateLimit = i % 2 * 100
		r.add(to, 8)
	}
	cleared := subscription("ws0", "cleared", 4)
	r.add(cleared, queueCapacity+1)
	r.apply(Clear("ws0", cleared).Holding(r.time.Add(time.Hour)))
	require.NotEmpty(t, r.lastingKeys())

	sent := 0
	for range 12 {
		for _, lease := range r.take(idle) {
			if sent++; sent%7 != 0 { // the others are left to their leases
				r.release([]Ending{Answered, TimedOut, Unused}[sent%3], lease)
			}
		}
		r.advance(time.Minute)
	}
	assert.Equal(t, 12*8, sent)
	assert.Empty(t, r.lastingKeys())
}
