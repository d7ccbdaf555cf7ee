package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

func TestABacklogBeyondTheQueueIsRefilledInOrder(t *testing.T) {
	t.Parallel()
	for _, racingAdds := range []int{0, 40} {
		t.Run(fmt.Sprint(racingAdds, " racing adds"), func(t *testing.T) {
			t.Parallel()
			r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
			to := subscription("ws", "sub", 200)
			pending := r.add(to, 2*queueCapacity+123) // stands for Postgres
			want := keysOf(pending)

			var sent []int64
			var read []Update // refills that have read Postgres and not yet reached Redis
			for step := 0; len(pending) > 0 || step < racingAdds; step++ {
				require.Less(t, step, 500, "%d deliveries were never offered", len(pending))
				r.advance(30 * time.Millisecond)
				if step < racingAdds {
					added := r.add(to, 1+random.IntN(60))
					pending, want = append(pending, added...), append(want, keysOf(added)...)
				}
				if random.IntN(2) == 0 {
					r.apply(read...)
					read = nil
				}
				require.LessOrEqual(t, r.queueLength(to), queueCapacity)

				leases, refills := r.round(idle)
				for _, lease := range leases {
					if len(pending) > 0 && lease.Key >= pending[0].Key { // a stale refill may offer one again
						require.Equal(t, pending[0].Key, lease.Key)
						sent, pending = append(sent, lease.Key), pending[1:]
					}
				}
				r.release(Answered, leases...)
				if len(refills) > 0 && read == nil {
					read = append(read, Refill(refills[0], to, slices.Clone(pending[:min(len(pending), RefillSize)])))
				}
			}
			assert.Equal(t, want, sent)
		})
	}
}

// runDry leaves a subscription with an empty queue and more in Postgres, and returns its request for a refill.
func (r *rig) runDry(to *delivery.Destination) (request RefillRequest) {
	r.t.Helper()
	r.add(to, queueCapacity+1)
	for r.queueLength(to) > 0 {
		leases, refills := r.round(idle)
		r.release(Answered, leases...)
		if len(refills) > 0 {
			request = refills[0]
		}
	}
	require.NoError(r.t, r.Flush(r.t.Context()))
	require.NotZero(r.t, request)
	return request
}

func TestACompleteRefillEndsTheRequests(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 500)
	r.apply(Refill(r.runDry(to), to, nil))

	assert.Empty(t, r.lastingKeys())
}

func TestAStreamOfAddsDoesNotPutOffARefill(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 500)
	r.runDry(to)

	var requests []RefillRequest
	for range 2 * pollInterval / (50 * time.Millisecond) {
		r.advance(50 * time.Millisecond)
		r.add(to, 1)
		_, refills := r.round(idle)
		requests = append(requests, refills...)
	}
	assert.NotEmpty(t, requests)
}

func TestADeliveryThatRacesARefillDoesNotWaitBehindARetry(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 500)
	retry := r.match(to, 1)
	retry[0].DueAt = r.time.Add(time.Hour)
	refill := Refill(r.runDry(to), to, retry)
	fresh := r.add(to, 1)
	r.apply(refill)

	r.advance(pollInterval)
	leases, refills := r.round(idle)
	if len(refills) > 0 {
		r.apply(Refill(refills[0], to, append(fresh, retry...)))
	}
	assert.Equal(t, keysOf(fresh), leaseKeys(append(leases, r.take(idle)...)))
}

func TestARefillSkipsWhatIsInFlight(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 10)
	flying := r.add(to, 2)
	r.take(idle)

	lost := r.match(to, 1)
	r.apply(Refill(RefillRequest{WorkspaceID: "ws", SubscriptionID: "sub"}, to, append(flying, lost...)))
	assert.Equal(t, keysOf(lost), leaseKeys(r.take(idle)))
}

func TestAddAllReachesEverySubscriptionOfALargeFanOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	destinations := map[string]*delivery.Destination{}
	var queued []delivery.Queued
	for i := range 1200 {
		to := subscription(fmt.Sprint("ws", i%2), fmt.Sprint("sub", i), 1)
		destinations[to.SubscriptionID], queued = to, append(queued, r.match(to, 1)...)
	}
	r.apply(AddAll(queued, destinations)...)

	assert.Equal(t, keysOf(queued), slices.Sorted(slices.Values(leaseKeys(r.take(idle)))))
}
