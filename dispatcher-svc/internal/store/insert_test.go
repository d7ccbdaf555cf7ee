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
	event, match := r.match("sub")
	underAnotherKey := match
	underAnotherKey.Key += 100
	events := []*delivery.Event{event, event}

	r.mustInsert(events, []Match{match, match, underAnotherKey})
	require.Len(t, r.claim(1, r.candidate(match.Queued)), 1)
	r.mustInsert(events, []Match{underAnotherKey, match})

	assert.Equal(t, 1, r.count(`deliveries`))
	assert.Equal(t, delivery.Sending, r.record(match.Queued).Status)
	r.requireBooksBalance()
}

func TestEventsComeBackAsTheyWentIn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	events := []*delivery.Event{
		{Key: 1, ID: `a"b\,{}`, Subject: "NULL", OccurredAt: time.Date(1, 1, 1, 0, 0, 1, 0, time.UTC), Data: []byte(`{"z":1.0, "u":"\u0000é"}`)},
		{Key: 2, Audience: "ws", OccurredAt: time.Date(9999, 12, 31, 23, 59, 59, 999999e3, time.UTC), Data: []byte("{ }")},
	}
	r.mustInsert(events, nil)

	stored, err := r.Events(t.Context(), 1, 2, 3)
	require.NoError(t, err)
	for _, event := range stored {
		event.OccurredAt = event.OccurredAt.UTC()
	}
	assert.ElementsMatch(t, events, stored)
}
