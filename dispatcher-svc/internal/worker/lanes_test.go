package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/internal/profile"
)

var (
	retrying = &delivery.Destination{Profile: &profile.Profile{Retry: profile.Retry{Waits: []time.Duration{time.Second}}}}
	holding  = &delivery.Destination{Profile: &profile.Profile{Retry: profile.Retry{Waits: []time.Duration{time.Second}, Unknown: profile.UnknownHeld}}}
)

// lease gives one subscription count jobs for a first attempt, of which concurrency may run at once.
func lease(ls *lanes, to *delivery.Destination, count, concurrency int) []*job {
	return leaseAskedAt(time.Now().Add(time.Nanosecond), ls, to, count, concurrency)
}

func leaseAskedAt(askedAt time.Time, ls *lanes, to *delivery.Destination, count, concurrency int) []*job {
	leases := make([]schedule.Lease, count)
	for i := range leases {
		leases[i] = schedule.Lease{Queued: delivery.Queued{SubscriptionID: "sub", Weight: 1}, Concurrency: concurrency, AtLimit: true}
	}
	jobs := ls.add(leases, askedAt, askedAt)
	for i, j := range jobs {
		j.Key, j.to, j.event, j.row.Nth = int64(i), to, &delivery.Event{}, 1
	}
	return jobs
}

func keysOf(jobs []*job) (keys []int64) {
	for _, j := range jobs {
		keys = append(keys, j.Key)
	}
	return keys
}

func succeed(ls *lanes, to *delivery.Destination, count int) {
	start, _ := ls.claimed(lease(ls, to, count, count))
	for _, j := range start {
		ls.succeeded(j)
	}
}

func TestAFreedSlotPassesToTheNextJobInTheOrderOfLeases(t *testing.T) {
	t.Parallel()
	ls := newLanes()
	jobs := lease(ls, retrying, 5, 2)
	start, _ := ls.claimed(jobs[2:])
	assert.Empty(t, start, "earlier leases are still being claimed")
	start, _ = ls.claimed(jobs[:1])
	assert.Equal(t, []int64{0}, keysOf(start))
	assert.Equal(t, []int64{2}, keysOf(ls.remove(jobs[1])))

	start, _ = ls.succeeded(jobs[0])
	assert.Equal(t, []int64{3}, keysOf(start))
	assert.Equal(t, 4, ls.load().Used)
}

func TestAFailureRecallsWhatWasClaimedAhead(t *testing.T) {
	t.Parallel()
	ls := newLanes()
	jobs := lease(ls, retrying, 5, 2)
	ls.claimed(jobs[:4])
	askedAt := time.Now()

	start, recalled := ls.failed(jobs[0])
	assert.Empty(t, start)
	assert.Equal(t, []int64{2, 3}, keysOf(recalled))
	start, recalled = ls.claimed(jobs[4:])
	assert.Empty(t, start)
	assert.Equal(t, []int64{4}, keysOf(recalled), "one whose claim was under way")
	start, recalled = ls.claimed(leaseAskedAt(askedAt, ls, retrying, 1, 2))
	assert.Empty(t, start)
	assert.Len(t, recalled, 1, "one whose lease was on its way")
}

func TestNeitherALastAttemptNorARevisionWaitsForASlot(t *testing.T) {
	t.Parallel()
	for name, mark := range map[string]func(*job){
		"a last attempt": func(j *job) { j.row.Nth = 2 },
		"a revision":     func(j *job) { j.event.Revision = 1 },
	} {
		ls := newLanes()
		jobs := lease(ls, retrying, 3, 1)
		mark(jobs[0])
		mark(jobs[2])

		start, recalled := ls.claimed(jobs)
		assert.Equal(t, []int64{0}, keysOf(start), name)
		assert.Equal(t, []int64{1, 2}, keysOf(recalled), name)
	}
}

func TestOnlyAQuickAndCalmReceiverWhoseProfileRetriesIsClaimedAhead(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		held := newLanes()
		succeed(held, holding, 100)
		assert.Empty(t, held.load().Ahead)

		ls := newLanes()
		succeed(ls, retrying, minAhead-1)
		assert.Empty(t, ls.load().Ahead)
		succeed(ls, retrying, 100-minAhead+1)
		assert.Equal(t, []schedule.Ahead{{SubscriptionID: "sub", Leases: 100}}, ls.load().Ahead)

		start, _ := ls.claimed(lease(ls, retrying, 1, 1))
		ls.failed(start[0])
		succeed(ls, retrying, 100)
		assert.Empty(t, ls.load().Ahead)
		time.Sleep(2 * calmAfter)
		succeed(ls, retrying, 100)
		assert.NotEmpty(t, ls.load().Ahead)

		ls.tick()
		_, open := ls.tick()
		assert.False(t, open, "an idle lane is forgotten")
	})
}

func TestAJobThatWaitsBehindAHangingOneIsRecalled(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ls := newLanes()
		ls.claimed(lease(ls, retrying, 3, 1))
		time.Sleep(maxWait)
		overdue, _ := ls.tick()
		require.Empty(t, overdue)

		time.Sleep(aheadWindow)
		overdue, open := ls.tick()
		assert.Equal(t, []int64{1, 2}, keysOf(overdue))
		assert.True(t, open)
	})
}

func TestOnlyLanesThatHaveWorkLeftAreWorthWaitingFor(t *testing.T) {
	t.Parallel()
	ls := newLanes()
	succeed(ls, retrying, 100)
	assert.False(t, ls.allBusy(map[string]int{"sub": 500}), "it has run dry")

	lease(ls, retrying, 50, 1)
	assert.True(t, ls.allBusy(map[string]int{"sub": 1}), "others are queued")
	assert.False(t, ls.allBusy(map[string]int{"sub": 1, "other": 1}))
	ls.bySubscription["sub"].atLimit = false
	assert.False(t, ls.allBusy(map[string]int{"sub": 50}), "they fit")
	assert.True(t, ls.allBusy(map[string]int{"sub": 51}))
}
