package storetest_test

import (
	"database/sql"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func openPostgres(t *testing.T, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("postgres", url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func TestEachDatabaseStartsEmpty(t *testing.T) {
	t.Parallel()
	for range 2 {
		_, err := openPostgres(t, storetest.PostgresURL(t)).ExecContext(t.Context(), "CREATE TABLE events (id int)")
		require.NoError(t, err)
	}
}

func TestDatabaseIsDroppedEvenWithAnOpenConnection(t *testing.T) {
	t.Parallel()
	var db *sql.DB
	t.Run("owner", func(owner *testing.T) {
		db = openPostgres(t, storetest.PostgresURL(owner))
		require.NoError(owner, db.PingContext(owner.Context()))
	})
	require.Error(t, db.PingContext(t.Context()), "the open connection is cut")
	require.ErrorContains(t, db.PingContext(t.Context()), "does not exist")
}

func TestFlushingOneRedisLeavesAnotherAlone(t *testing.T) {
	t.Parallel()
	connect := func() *redis.Client {
		options, err := redis.ParseURL(storetest.RedisURL(t))
		require.NoError(t, err)
		client := redis.NewClient(options)
		t.Cleanup(func() { require.NoError(t, client.Close()) })
		return client
	}
	kept, flushed := connect(), connect()
	require.NoError(t, kept.Set(t.Context(), "key", "value", 0).Err())
	require.NoError(t, flushed.FlushAll(t.Context()).Err())
	require.Equal(t, "value", kept.Get(t.Context(), "key").Val())
}

func TestClockAddsConcurrentAdvancesToRealTime(t *testing.T) {
	t.Parallel()
	var clock storetest.Clock
	var advancing sync.WaitGroup
	for range 10 {
		advancing.Go(func() { clock.Advance(time.Hour) })
	}
	advancing.Wait()

	before := time.Now()
	got := clock.Now()
	require.WithinRange(t, got.Add(-10*time.Hour), before, time.Now())
}
