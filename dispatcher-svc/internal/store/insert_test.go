package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

func TestAMatchMakesOneDeliveryHoweverOftenItComes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	match := r.match("sub")
	underAnotherKey := *match
	underAnotherKey.Key += 100

	r.mustInsert(match, match, &underAnotherKey)
	require.Len(t, r.claim(1, r.candidate(match.Queued)), 1)
	assert.Zero(t, r.mustInsert(&underAnotherKey, match).Count)

	assert.Equal(t, 1, r.count(`deliveries`))
	assert.Equal(t, delivery.Sending, r.record(match.Queued).Status)
	r.requireQueueAndCounts()
}

func TestEventsComeBackAsTheyWentIn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	events := []*delivery.Event{
		{Key: 1, ID: `a"b\,{}`, Subject: "NULL", OccurredAt: time.Date(1, 1, 1, 0, 0, 1, 0, time.UTC), Data: []byte(`{"z":1.0, "u":"\u0000é"}`)},
		{Key: 2, Audience: "ws", OccurredAt: time.Date(9999, 12, 31, 23, 59, 59, 999999e3, time.UTC), Data: []byte("{ }")},
	}
	for _, event := range events {
		match := r.match("sub")
		match.Event, match.EventKey = event, event.Key
		r.mustInsert(match)
	}

	stored, err := r.Events(t.Context(), 1, 2, 3)
	require.NoError(t, err)
	for _, event := range stored {
		event.OccurredAt = event.OccurredAt.UTC()
	}
	assert.ElementsMatch(t, events, stored)
}

// sending makes a match that has a slot, and whose data the matcher keeps.
func (r *rig) sending(subscriptionID string) *Match {
	match := r.match(subscriptionID)
	match.Status, match.Event.Uncopied = delivery.Sending, true
	return match
}

func TestAMatchWithASlotIsStoredAsClaimedUnlessAClaimWouldRefuseIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ready, cooling, superseded := r.sending("sub"), r.sending("broken"), r.sending("sub")
	r.openBreaker("broken", r.now)
	superseded.Event.Source, superseded.Event.Revision = "ws/subject", 1
	require.NoError(t, r.Revise(t.Context(), r.now, map[string]int64{"ws/subject": 2}))

	inserted := r.mustInsert(ready, cooling, superseded)
	assert.EqualValues(t, []int64{ready.Key}, inserted.Sending)
	assert.EqualValues(t, []int64{cooling.Key, superseded.Key}, inserted.Pending)
	assert.Equal(t, []int{1, 0}, []int{r.record(ready.Queued).Attempts, r.record(cooling.Queued).Attempts})
	assert.Empty(t, r.mustInsert(ready).Sending, "only the insert that wins may send")
	r.requireQueueAndCounts()

	abandoned, err := r.TakeAbandoned(t.Context(), r.now.Add(ready.To.Lease()))
	require.NoError(t, err)
	require.Len(t, abandoned, 1)
	assert.Equal(t, Claimed{Key: ready.Key, Generation: 1, Attempt: 1, Nth: 1, CreatedAt: abandoned[0].CreatedAt}, abandoned[0].Claimed)
}

func TestDataIsCopiedOnlyForADeliveryThatWaitsOrWhenAsked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sent, shared, repeated, failing := r.sending("sub"), r.sending("sub"), r.sending("sub"), r.sending("sub")
	waiting := r.match("other")
	waiting.Event, waiting.EventKey = shared.Event, shared.EventKey
	r.mustInsert(sent, shared, waiting, repeated, failing)
	assert.Equal(t, 3, r.count(`events WHERE data IS NULL`))

	repeated.Status = delivery.Pending
	r.mustInsert(repeated)
	require.NoError(t, r.CopyData(t.Context(), []*delivery.Event{failing.Event, failing.Event}))

	stored, err := r.Events(t.Context(), sent.EventKey, shared.EventKey, repeated.EventKey, failing.EventKey)
	require.NoError(t, err)
	require.Len(t, stored, 4)
	for _, event := range stored {
		assert.Equal(t, event.Key == sent.EventKey, event.Uncopied)
		assert.Equal(t, event.Uncopied, event.Data == nil)
	}
}
