package schedule

import (
	"maps"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/internal/storetest"
)

// firstKey has as many digits as real keys, which are Unix microseconds.
const firstKey = 1_800_000_000_000_000

var idle = Load{Slots: 4096}

// rig is a Schedule over its own Redis, with a clock that moves only when told to.
type rig struct {
	*Schedule

	t       *testing.T
	client  redis.UniversalClient
	time    time.Time
	lastKey int64
}

func newRig(t *testing.T) *rig {
	t.Helper()
	client, err := service.OpenRedis(storetest.RedisURL(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	r := &rig{t: t, client: client, time: time.UnixMicro(firstKey), lastKey: firstKey}
	r.Schedule = New(client, func() time.Time { return r.time })
	return r
}

func subscription(workspaceID, id string, concurrency int) *delivery.Destination {
	return &delivery.Destination{WorkspaceID: workspaceID, SubscriptionID: id, Position: 1, MaxConcurrency: concurrency}
}

// neighbour returns a workspace that shares a shard with another, and so competes with it in one script.
func neighbour(workspaceID string) string {
	for other := workspaceID + "x"; ; other += "x" {
		if shardOf(other) == shardOf(workspaceID) {
			return other
		}
	}
}

func (r *rig) advance(d time.Duration) { r.time = r.time.Add(d) }

// match makes deliveries that are due now, without scheduling them.
func (r *rig) match(to *delivery.Destination, count int) []delivery.Queued {
	queued := make([]delivery.Queued, count)
	for i := range queued {
		r.lastKey++
		queued[i] = delivery.Queued{
			Ref:            delivery.Ref{WorkspaceID: to.WorkspaceID, Key: r.lastKey},
			SubscriptionID: to.SubscriptionID, EventKey: r.lastKey - firstKey, Weight: 1, DueAt: r.time,
		}
	}
	return queued
}

func (r *rig) add(to *delivery.Destination, count int) []delivery.Queued {
	r.t.Helper()
	queued := r.match(to, count)
	r.apply(Add(to.WorkspaceID, to, queued...))
	return queued
}

func (r *rig) apply(updates ...Update) {
	r.t.Helper()
	require.NoError(r.t, r.Apply(r.t.Context(), updates...))
}

// round makes one Claim.
func (r *rig) round(load Load) ([]Lease, []RefillRequest) {
	r.t.Helper()
	leases, refills, err := r.Claim(r.t.Context(), load)
	require.NoError(r.t, err)
	return leases, refills
}

// take claims as a worker does, until there is no reason to call again. It fails on a busy loop.
func (r *rig) take(load Load) []Lease {
	r.t.Helper()
	return r.takeWith(r.Schedule, load)
}

func (r *rig) takeWith(s *Schedule, load Load) (all []Lease) {
	r.t.Helper()
	usedBy := map[string]int{}
	maps.Copy(usedBy, load.UsedBy)
	load.UsedBy = usedBy
	for fruitless := 0; r.wantsVisit(s); {
		leases, _, err := s.Claim(r.t.Context(), load)
		require.NoError(r.t, err)
		if len(leases) == 0 {
			fruitless++
			require.Less(r.t, fruitless, 5, "the claimer is spinning")
		}
		for _, lease := range leases {
			load.Used += lease.Weight
			usedBy[lease.WorkspaceID] += lease.Weight
			if lease.Slow {
				load.UsedSlow += lease.Weight
			}
		}
		all = append(all, leases...)
	}
	return all
}

func (r *rig) wantsVisit(s *Schedule) bool {
	for i := range s.shards {
		if !s.shards[i].visitAt.After(r.time) {
			return true
		}
	}
	return false
}

func (r *rig) release(ending Ending, leases ...Lease) {
	for _, lease := range leases {
		r.Release(lease, ending)
	}
}

func (r *rig) check(heads ...delivery.Queued) []RefillRequest {
	r.t.Helper()
	refills, err := r.Check(r.t.Context(), heads)
	require.NoError(r.t, err)
	return refills
}

func queueKey(to *delivery.Destination) string {
	return shardKeys(shardOf(to.WorkspaceID), "")[2] + to.SubscriptionID
}

func (r *rig) queueLength(to *delivery.Destination) int {
	r.t.Helper()
	length, err := r.client.ZCard(r.t.Context(), queueKey(to)).Result()
	require.NoError(r.t, err)
	return int(length)
}

// lastingKeys returns the keys that will not expire by themselves.
func (r *rig) lastingKeys() (lasting []string) {
	r.t.Helper()
	keys, err := r.client.Keys(r.t.Context(), "*").Result()
	require.NoError(r.t, err)
	for _, key := range keys {
		if r.client.TTL(r.t.Context(), key).Val() == redis.KeepTTL {
			lasting = append(lasting, key)
		}
	}
	return lasting
}

func keysOf(queued []delivery.Queued) (keys []int64) {
	for _, q := range queued {
		keys = append(keys, q.Key)
	}
	return keys
}

func leaseKeys(leases []Lease) (keys []int64) {
	for _, lease := range leases {
		keys = append(keys, lease.Key)
	}
	return keys
}

func bySubscription(leases []Lease) map[string]int {
	counts := map[string]int{}
	for _, lease := range leases {
		counts[lease.SubscriptionID]++
	}
	return counts
}
