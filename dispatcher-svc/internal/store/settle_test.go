package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

func TestAStalledWorkerCannotSettleALaterAttempt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q := r.insert("sub")
	r.claim(1, r.candidate(q))
	r.settle(leaseExpired(r.outcome(q, 1, delivery.Pending)))
	late := r.outcome(q, 1, delivery.Failed)

	assert.Empty(t, r.settle(late), "while the retry waits")
	require.Len(t, r.claim(2, r.candidate(q)), 1)
	assert.Empty(t, r.settle(late), "while the retry is being sent")
	assert.Equal(t, []int64{q.Key}, r.settle(r.outcome(q, 2, delivery.Delivered)))
	assert.Empty(t, r.settle(late), "afterwards")

	record := r.record(q)
	assert.Equal(t, delivery.Delivered, record.Status)
	assert.Equal(t, 2, record.Attempts)
	assert.Len(t, record.History, 2)
}

func TestALateResultSettlesAHeldDeliveryAndReplacesItsAttempt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q := r.insert("sub")
	r.claim(1, r.candidate(q))
	r.settle(r.outcome(q, 1, delivery.Pending))
	r.claim(2, r.candidate(q))
	guess := leaseExpired(r.outcome(q, 2, delivery.Held))
	require.Len(t, r.settle(guess), 1)
	assert.Empty(t, r.settle(guess))

	assert.Len(t, r.settle(r.outcome(q, 2, delivery.Delivered)), 1)
	record := r.record(q)
	assert.Equal(t, delivery.Delivered, record.Status)
	assert.Empty(t, record.ErrorCode)
	require.Len(t, record.History, 2)
	first, second := record.History[0], record.History[1]
	assert.Equal(t, []int{1, 500, 2, 200}, []int{first.Attempt, first.HTTPStatus, second.Attempt, second.HTTPStatus})
	assert.Equal(t, r.now, first.NextAttemptAt.UTC())
	assert.Zero(t, second.NextAttemptAt)
}

func TestAnOutcomeIsRecordedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, status := range []delivery.Status{delivery.Delivered, delivery.Failed, delivery.Pending, delivery.Held} {
		q := r.insert("sub")
		r.claim(q.Key, r.candidate(q))
		outcome := r.outcome(q, q.Key, status)

		assert.Len(t, r.settle(outcome), 1, status)
		assert.Empty(t, r.settle(outcome), status)
		assert.Empty(t, r.settle(leaseExpired(outcome)), status)
		assert.Len(t, r.record(q).History, 1, status)
	}
}

func TestHistoryKeepsTheLatestAttempts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q := r.insert("sub")
	for claim := range int64(historyLimit + 2) {
		r.claim(claim, r.candidate(q))
		r.settle(r.outcome(q, claim, delivery.Pending))
	}

	history := r.record(q).History
	require.Len(t, history, historyLimit)
	assert.Equal(t, 3, history[0].Attempt)
	assert.Equal(t, historyLimit+2, history[historyLimit-1].Attempt)
}
