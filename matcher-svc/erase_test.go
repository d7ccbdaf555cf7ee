package matcher_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func TestABackfillLeavesOutAnEventThatIsErasedAfterItWasRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("acme", "erased"))
	f.publish(order("acme", "kept"))

	require.NoError(t, f.db.InTx(t.Context(), func(ctx context.Context) error {
		_, err := f.db.Exec(ctx, `LOCK TABLE events IN EXCLUSIVE MODE`) // reads still pass
		require.NoError(t, err)
		f.feed.put(f.savedSearch("search", `{}`))
		f.awaitSQL(`SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'events'::regclass AND NOT granted
			AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'backfills'::regclass)
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`)
		_, err = f.db.Exec(ctx, `UPDATE events SET data = '' WHERE id = 'erased'`)
		return err
	}))
	f.awaitBackfills()
	assert.Equal(t, []string{"kept"}, f.sentTo("search"))
}

func TestAnErasureWaitsForABackfillThatIsCopyingItsEvent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("acme", "erased"))
	var key int64
	require.NoError(t, f.db.Get(t.Context(), &key, `SELECT key FROM events`))
	eraser := peerv1.NewEventEraserServiceClient(f.dial(f.address, serviceToken))

	var call errgroup.Group
	f.blockingWrites("outbox", func() {
		f.feed.put(f.savedSearch("search", `{}`))
		f.awaitBlockedInsert("outbox")
		call.Go(func() error {
			reply, err := eraser.EraseContents(t.Context(), &peerv1.EraseContentsRequest{Keys: []int64{key}})
			assert.NotZero(t, reply.GetLastRow(), "the last row is the back-fill's")
			return err
		})
		f.awaitSQL(`SELECT data = '' FROM events`)
	})
	require.NoError(t, call.Wait())
}
