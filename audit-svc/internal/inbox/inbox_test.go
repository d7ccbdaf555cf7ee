package inbox

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func openDB(t *testing.T) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(storetest.PostgresURL(t), "audit")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), Migrations()))
	return db
}

func stored(t *testing.T, db *postgres.DB) (rows int) {
	t.Helper()
	require.NoError(t, db.Get(t.Context(), &rows, `SELECT count(*) FROM receipts`))
	return rows
}

// rows returns rows that each hold their own id.
func rows(from, to int) (rows []*peerv1.OutboxRow) {
	for id := from; id <= to; id++ {
		rows = append(rows, &peerv1.OutboxRow{Id: int64(id), Payload: []byte(strconv.Itoa(id))})
	}
	return rows
}

func decode(payload []byte) ([]int, error) {
	n, err := strconv.Atoi(string(payload))
	return []int{n}, err
}

func collect(into *[]int) func(context.Context, []int) error {
	return func(_ context.Context, items []int) error {
		*into = append(*into, items...)
		return nil
	}
}

func TestARowTakesEffectOncePerSource(t *testing.T) {
	t.Parallel()
	in := New(openDB(t), time.Now, zap.NewNop())
	var got []int
	a, b := once(in, "a", decode, collect(&got)), once(in, "b", decode, collect(&got))
	require.NoError(t, a(t.Context(), rows(2, 3)))
	require.NoError(t, a(t.Context(), rows(1, 4)))
	require.NoError(t, a(t.Context(), rows(1, 4)))
	require.NoError(t, b(t.Context(), rows(1, 1)))
	assert.Equal(t, []int{2, 3, 1, 4, 1}, got)
}

func TestAFailureAfterTheReceiptLosesNothing(t *testing.T) {
	t.Parallel()
	in := New(openDB(t), time.Now, zap.NewNop())
	crash := errors.New("crash")
	require.ErrorIs(t, once(in, "a", decode, func(context.Context, []int) error { return crash })(t.Context(), rows(1, 2)), crash)

	var got []int
	require.NoError(t, once(in, "a", decode, collect(&got))(t.Context(), rows(1, 2)))
	assert.Equal(t, []int{1, 2}, got)
}

func TestReplicasWithOverlappingRowsApplyEachOnce(t *testing.T) {
	t.Parallel()
	var applied atomic.Int64
	apply := once(New(openDB(t), time.Now, zap.NewNop()), "a", decode, func(_ context.Context, items []int) error {
		applied.Add(int64(len(items)))
		return nil
	})
	var replicas errgroup.Group
	for i := range 6 {
		replicas.Go(func() error { return apply(t.Context(), rows(1+100*i, 1000+100*i)) })
	}
	require.NoError(t, replicas.Wait())
	assert.EqualValues(t, 1500, applied.Load())
}

func TestAnUnreadableRowIsLoggedAndSparesItsBatchMates(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.ErrorLevel)
	batch := rows(1, 3)
	batch[1].Payload = []byte("garbage")
	var got []int
	require.NoError(t, once(New(openDB(t), time.Now, zap.New(core)), "a", decode, collect(&got))(t.Context(), batch))
	assert.Equal(t, []int{1, 3}, got)
	assert.Equal(t, 1, logs.FilterField(zap.Int64("row", 2)).Len())
}

func TestReceiptsOutlastAnOutageAndGoHoursAfterReadingResumes(t *testing.T) {
	t.Parallel()
	var (
		clock storetest.Clock
		got   []int
	)
	in := New(openDB(t), clock.Now, zap.NewNop())
	in.sources = []string{"a"}
	apply := once(in, "a", decode, collect(&got))
	const early = 2001 // more than one step of pruning
	require.NoError(t, apply(t.Context(), rows(1, early)))

	clock.Advance(7 * receiptLife)
	require.NoError(t, in.Prune(t.Context()))
	require.NoError(t, apply(t.Context(), rows(early, early+1)))
	require.NoError(t, in.Prune(t.Context()))
	assert.Equal(t, early+1, len(got))
	assert.Equal(t, early+1, stored(t, in.db))

	clock.Advance(receiptLife)
	require.NoError(t, in.Prune(t.Context()))
	assert.Equal(t, 1, stored(t, in.db))
}
