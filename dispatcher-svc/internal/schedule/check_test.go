package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckFindsWhatRedisLost(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intact, damaged := subscription("one", "intact", 1), subscription("two", "damaged", 1)
	kept, lost := r.add(intact, 2)[0], r.add(damaged, 2)[0]
	assert.Empty(t, r.check(kept, lost))

	require.NoError(t, r.client.ZRem(t.Context(), queueKey(damaged), entry(lost)).Err())
	assert.Equal(t, []RefillRequest{{WorkspaceID: "two", SubscriptionID: "damaged"}}, r.check(kept, lost))

	require.NoError(t, r.client.FlushAll(t.Context()).Err())
	assert.Len(t, r.check(kept, lost), 2)
}

func TestCheckTrustsALeaseUntilItsLeaseEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 1)
	head := r.add(to, 1)[0]
	require.Len(t, r.take(idle), 1)

	assert.Empty(t, r.check(head))
	r.advance(to.Lease())
	assert.Len(t, r.check(head), 1)
}

func TestCheckRestoresALostTurn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	head := r.add(subscription("ws", "sub", 1), 1)[0]
	keys := shardKeys(shardOf("ws"), "")
	require.NoError(t, r.client.Del(t.Context(), keys[0], keys[1]+"ws").Err())
	require.Empty(t, r.take(idle))

	assert.Empty(t, r.check(head))
	r.advance(pollInterval)
	assert.Len(t, r.take(idle), 1)
}

func TestCheckBringsForwardAnEntryThatMissedItsNewDueTime(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	to := subscription("ws", "sub", 1)
	head := r.match(to, 1)[0]
	stale := head
	stale.DueAt = r.time.Add(time.Hour)
	r.apply(Add("ws", to, stale))

	assert.Empty(t, r.check(head))
	assert.Len(t, r.take(idle), 1)
}
