// Package storetest gives tests a real Postgres, a real Redis and a clock that
// they can move. A missing server fails the test; nothing is skipped.
package storetest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/lib/pq" // registers the driver
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/postrider-dev/postrider/internal/localstore"
)

// Main is the body of TestMain for a package that uses PostgresURL. It runs the
// tests, removes their Postgres, checks for leaked goroutines and exits.
func Main(m *testing.M, leakOptions ...goleak.Option) {
	shared.managed = true
	code := m.Run()
	err := shared.remove()
	if err == nil && code == 0 {
		err = goleak.Find(leakOptions...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "storetest:", err)
		code = 1
	}
	os.Exit(code)
}

// shared is the test binary's one Postgres, started by the first test to need it.
var shared cluster

type cluster struct {
	managed   bool // Main is running, and will remove the cluster
	databases atomic.Int64

	once     sync.Once
	startErr error
	dir      string
	server   *localstore.Server
	admin    *sql.DB
}

// PostgresURL returns the URL of a new, empty database that is dropped when the
// test ends. The package's TestMain must call Main.
func PostgresURL(t testing.TB) string {
	t.Helper()
	require.True(t, shared.managed, "storetest.PostgresURL needs a TestMain that calls storetest.Main")
	shared.once.Do(func() { shared.startErr = shared.start() })
	require.NoError(t, shared.startErr)

	name := fmt.Sprintf("test_%d", shared.databases.Add(1))
	_, err := shared.admin.ExecContext(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := shared.admin.ExecContext(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
		require.NoError(t, err)
	})

	u, err := url.Parse(shared.server.URL)
	require.NoError(t, err)
	u.Path = "/" + name
	return u.String()
}

func (c *cluster) start() (err error) {
	if c.dir, err = os.MkdirTemp("", "postrider-test-"); err != nil {
		return err
	}
	if c.server, err = localstore.StartTestPostgres(context.Background(), c.dir); err != nil {
		return err
	}
	if c.admin, err = sql.Open("postgres", c.server.URL); err != nil {
		return err
	}
	c.admin.SetMaxOpenConns(8) // leave the server's connections to the tests
	return nil
}

func (c *cluster) remove() (err error) {
	if c.admin != nil {
		err = c.admin.Close()
	}
	if c.server != nil {
		err = errors.Join(err, c.server.Stop())
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// RedisURL returns the URL of a new Redis server that stops when the test ends.
// Nothing else uses it, so the test may flush it.
func RedisURL(t testing.TB) string {
	t.Helper()
	server, err := localstore.StartRedis(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	return server.URL
}

// Clock is real time plus an offset, so it keeps running between jumps. The
// zero value tells the real time. It is safe for concurrent use.
type Clock struct {
	offset atomic.Int64
}

// Now returns the clock's time.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// Advance moves the clock forward by d.
func (c *Clock) Advance(d time.Duration) { c.offset.Add(int64(d)) }
