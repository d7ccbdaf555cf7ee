package keys_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
	"github.com/postrider-dev/postrider/matcher-svc/internal/keys"
	"github.com/postrider-dev/postrider/matcher-svc/internal/schema"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func open(t *testing.T) *postgres.DB {
	db, err := postgres.Open(storetest.PostgresURL(t), schema.Name)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), schema.Migrations()))
	return db
}

func TestKeysFollowTheClockForwardButNeverBack(t *testing.T) {
	t.Parallel()
	db, start := open(t), time.Now()
	for _, step := range []struct {
		clock time.Duration
		want  int64
	}{{0, 0}, {0, 10}, {-time.Hour, 20}, {time.Second, 1_000_000}} {
		first, err := keys.Reserve(t.Context(), db, 10, start.Add(step.clock))
		require.NoError(t, err)
		require.Equal(t, start.UnixMicro()+step.want, first)
	}

	_, err := keys.Reserve(t.Context(), db, 2, time.UnixMicro(1<<53-1))
	require.ErrorContains(t, err, "out of bounds")
}

func TestParallelBlocksNeverOverlapNorWaitForAnOpenTransaction(t *testing.T) {
	t.Parallel()
	db, now := open(t), time.Now()
	firsts := make([]int64, 500)
	require.NoError(t, db.InTx(t.Context(), func(inside context.Context) (err error) {
		if firsts[0], err = keys.Reserve(inside, db, 10, now); err != nil {
			return err
		}
		var group errgroup.Group
		group.SetLimit(4)
		for i := 1; i < len(firsts); i++ {
			group.Go(func() (err error) {
				firsts[i], err = keys.Reserve(t.Context(), db, 10, now)
				return err
			})
		}
		return group.Wait()
	}))

	slices.Sort(firsts)
	for i, first := range firsts {
		require.Equal(t, now.UnixMicro()+int64(10*i), first)
	}
}
