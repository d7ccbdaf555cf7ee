package store

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

func (r *rig) erase(events ...*delivery.Event) {
	r.t.Helper()
	_, err := r.EraseEvents(r.t.Context(), r.now, 1, "", events)
	require.NoError(r.t, err)
}

func TestWhatAStalledDispatcherBringsOfAnErasedWorkspaceIsNotStored(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	late, neighbours, successors := r.match("old"), r.match("other"), r.match("new")
	late.Event.Audience, late.Status = "ws", delivery.Sending
	neighbours.Event.Audience, neighbours.WorkspaceID = "ws2", "ws2"
	successors.Event.Audience, successors.Generation = "ws", 8
	require.NoError(t, r.BarWorkspace(t.Context(), "ws", 7, r.now))

	inserted := r.mustInsert(late, neighbours, successors)
	assert.Empty(t, inserted.Sending)
	assert.EqualValues(t, []int64{neighbours.Key, successors.Key}, inserted.Pending)
	assert.Equal(t, 2, r.count("events"))

	require.NoError(t, r.Revise(t.Context(), r.now, map[string]int64{
		"ws/old": r.now.UnixMicro(), "ws2/other": r.now.UnixMicro(), "ws/new": r.now.Add(5 * time.Second).UnixMicro(),
	}))
	assert.Equal(t, 2, r.count("sources"))
	assert.Zero(t, r.count("sources WHERE source = 'ws/old'"))
}

func TestAMatchThatComesAfterItsEventsErasureIsStoredCancelledAndEmpty(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	late := r.match("sub")
	late.Status, late.Line, late.Event.Subject = delivery.Sending, "/ann", "ann"
	r.erase(late.Event)

	assert.Empty(t, r.mustInsert(late).Sending)
	require.NoError(t, r.CopyData(t.Context(), []*delivery.Event{late.Event}))
	record := r.record(late.Queued)
	assert.Equal(t, []string{"cancelled", "event_erased", "", ""}, []string{string(record.Status), record.ErrorCode, record.Subject, record.Line})
	assert.Equal(t, 1, r.count("events WHERE data = ''"))
	assert.Zero(t, r.count("queue")+r.count("lines")+r.count("claims")+r.count("usage"))
}

func TestAnErasedEventIsNeitherClaimedNorReplayedAndKeepsNoLateResponse(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	waiting, inFlight := r.match("sub"), r.match("sub")
	inFlight.Status = delivery.Sending
	r.mustInsert(waiting, inFlight)
	r.erase(waiting.Event, inFlight.Event)

	assert.Empty(t, r.claim(1, r.candidate(waiting.Queued)))
	failure := r.outcome(inFlight.Queued, insertClaim, delivery.Failed)
	failure.Outcome.Response = []byte("an echo")
	assert.Len(t, r.settle(failure), 1)
	assert.Zero(t, r.count("deliveries WHERE responses IS NOT NULL"))
	queued, err := r.Requeue(t.Context(), r.now, []Record{r.record(inFlight.Queued)})
	require.NoError(t, err)
	assert.Empty(t, queued)
}

func TestAnAttemptThatEndsDuringAScrubIsRecordedAndThenScrubbed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	inFlight := r.match("sub")
	inFlight.Status, inFlight.Line = delivery.Sending, "/ann"
	r.mustInsert(inFlight)
	r.erase(inFlight.Event)

	settled := make(chan []int64, 1)
	require.NoError(t, r.InTx(t.Context(), func(tx context.Context) error {
		scrubbed, err := r.ScrubDeliveries(tx, r.now, []int64{inFlight.EventKey}, Place{})
		assert.True(t, scrubbed.Unsettled)
		go func() {
			keys, err := r.Settle(t.Context(), []*Attempt{r.outcome(inFlight.Queued, insertClaim, delivery.Pending)})
			assert.NoError(t, err)
			settled <- keys
		}()
		require.Eventually(t, func() bool {
			return len(settled) > 0 || r.count(`pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`) > 0
		}, time.Minute, 5*time.Millisecond)
		return err
	}))
	require.Equal(t, []int64{inFlight.Key}, <-settled)

	scrubbed, err := r.ScrubDeliveries(t.Context(), r.now, []int64{inFlight.EventKey}, Place{})
	require.NoError(t, err)
	assert.Equal(t, Scrubbed{Cancelled: 1}, scrubbed)
	assert.Equal(t, 1, r.count(`deliveries WHERE status = 'cancelled' AND attempts = 1 AND line = '' AND error_details IS NULL`))
	assert.Zero(t, r.count("queue")+r.count("lines"))
}

func TestAnErasedEventOutlastsAShortRetentionAndIsPrunedInTheEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.erase(r.match("sub").Event)

	require.NoError(t, r.Prune(t.Context(), r.now.Add(time.Hour), time.Second))
	assert.Equal(t, 1, r.count("events"))
	require.NoError(t, r.Prune(t.Context(), r.now.Add(25*time.Hour), time.Second))
	assert.Zero(t, r.count("events")+r.count("erased_events"))
}
