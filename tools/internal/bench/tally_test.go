package bench

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func post(tally *tally, subscription, number int) int {
	return tally.receive(httptest.NewRequest(http.MethodPost, subscriptionPath(subscription), nil), newRenderer("ws", single).request(number))
}

func TestARepeatDoesNotStandInForAMissingDelivery(t *testing.T) {
	t.Parallel()
	tally := newTally(work{subscriptions: 2, eventBytes: eventBytes}, nil)
	first := tally.expect(1)
	post(tally, 0, first)
	post(tally, 0, first)

	_, err := tally.drain(t.Context(), 0)
	require.ErrorContains(t, err, "1 of 2 deliveries are missing")

	post(tally, 1, first)
	got, err := tally.drain(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, 2, got.received)
	assert.Equal(t, 1, got.repeated)
}

func TestAnUnsoundDeliveryFailsTheRun(t *testing.T) {
	t.Parallel()
	verifier, err := standardwebhooks.NewWebhookRaw([]byte("secret"))
	require.NoError(t, err)
	for want, c := range map[string]struct{ subscription, number int }{
		"the signature of event 0":              {0, 0},
		"never published":                       {0, 1},
		"not one of the benchmark's deliveries": {1, 0},
	} {
		tally := newTally(single, []*standardwebhooks.Webhook{verifier})
		tally.expect(1)
		assert.Equal(t, http.StatusBadRequest, post(tally, c.subscription, c.number))
		_, err = tally.drain(t.Context(), time.Hour)
		assert.ErrorContains(t, err, want)
	}
}

func TestAFullBacklogHoldsPublishersUntilAQuarterOfItHasArrived(t *testing.T) {
	t.Parallel()
	tally := newTally(single, nil)
	tally.maxBacklog = 8
	tally.expect(8)

	brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.ErrorIs(t, tally.awaitRoom(brief), context.DeadlineExceeded)

	room := tally.room.Next()
	post(tally, 0, 0)
	post(tally, 0, 1)
	<-room
	require.NoError(t, tally.awaitRoom(t.Context()))
	assert.Equal(t, 8, tally.expect(1))
}
