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

	_ "github.com/lib/pq" // registers the driver
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
)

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
	if c.server, err = localstore.StartPostgres(context.Background(), c.dir); err != nil {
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
