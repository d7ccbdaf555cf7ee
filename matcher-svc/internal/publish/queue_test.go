package publish

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
)

func sized(events, bytes int) *call { return &call{events: make([]*event, events), bytes: bytes} }

func TestBatchesAreBoundedAndNeverSplitACall(t *testing.T) {
	t.Parallel()
	q := queue{capacity: load{100, 1000}, batchLimit: load{10, 100}}
	calls := []*call{sized(4, 1), sized(6, 1), sized(2, 60), sized(2, 60), sized(20, 200)}
	for _, c := range calls {
		require.True(t, q.add(c))
	}
	for _, want := range [][]*call{calls[:2], calls[2:3], calls[3:4], calls[4:], nil} {
		require.Equal(t, want, q.takeBatch())
	}
	require.Zero(t, q.waiting)
}

func TestSingleEventsOvertakeBatchesWithoutStarvingThem(t *testing.T) {
	t.Parallel()
	q := queue{capacity: load{100, 1000}, batchLimit: load{2, 100}}
	first, second, a, b, c := sized(2, 1), sized(2, 2), sized(1, 1), sized(1, 2), sized(1, 3)
	for _, waiting := range []*call{first, second, a, b, c} {
		require.True(t, q.add(waiting))
	}
	require.Equal(t, []*call{first, a, b}, q.takeBatch())
	require.Equal(t, []*call{second, c}, q.takeBatch())
}

func TestAFullQueueRefusesUntilABatchIsTaken(t *testing.T) {
	t.Parallel()
	b := Batcher{queue: queue{capacity: load{10, 100}, batchLimit: load{10, 100}}}
	require.True(t, b.queue.add(sized(5, 50)))
	for _, c := range []*call{sized(6, 1), sized(1, 51)} {
		_, err := b.submit(t.Context(), c)
		refusal, ok := fault.From(err)
		require.True(t, ok)
		require.Equal(t, fault.Unavailable, refusal.Code)
		require.Positive(t, refusal.RetryAfter)
	}
	b.queue.takeBatch()
	require.True(t, b.queue.add(sized(10, 100)))
}

func TestACallThatNobodyWaitsForIsDropped(t *testing.T) {
	t.Parallel()
	b := Batcher{queue: queue{capacity: load{10, 100}, batchLimit: load{10, 100}}}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := b.submit(ctx, sized(1, 1))
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, b.queue.takeBatch())
	require.Zero(t, b.queue.waiting)
}
