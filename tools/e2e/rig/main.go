package rig

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/lib/pq" // registers the driver
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/postrider-dev/postrider/internal/localstore"
)

const (
	// parallelTests replaces go test's default of one test a core, since these tests mostly wait.
	parallelTests = "12"
	// privateAtOnce keeps the private stacks within Postgres's connections.
	privateAtOnce = 3
)

// run is what the test binary's tests share. Main owns it.
var run struct {
	dir      string
	postgres *localstore.Server
	admin    *sql.DB
	http     *http.Client

	shared, broadcasting lazyInstallation
	privateSlots         chan struct{}
}

// Main is the body of TestMain. After the tests it stops what they shared, and fails
// the run if a service logged an error or a goroutine leaked.
func Main(m *testing.M) {
	code, err := runTests(m)
	if err == nil && code == 0 {
		err = goleak.Find()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (code int, err error) {
	// The command line is parsed later, so -parallel still wins.
	if err := flag.Set("test.parallel", parallelTests); err != nil {
		return 0, err
	}
	run.privateSlots = make(chan struct{}, privateAtOnce)
	run.http = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 128, TLSClientConfig: &tls.Config{RootCAs: trustedRoots()}}}

	if run.dir, err = os.MkdirTemp("", "postrider-e2e-"); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(run.dir)) }()
	if run.postgres, err = localstore.StartTestPostgres(context.Background(), filepath.Join(run.dir, "postgres")); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, run.postgres.Stop()) }()
	if run.admin, err = sql.Open("postgres", run.postgres.URL); err != nil {
		return 0, err
	}

	code = m.Run()
	run.http.CloseIdleConnections()
	return code, errors.Join(run.shared.remove(), run.broadcasting.remove(), run.admin.Close())
}

// PostgresURL returns the URL of a new, empty database, for a Postrider that the test starts itself.
func PostgresURL(t *testing.T) string {
	t.Helper()
	databaseURL, err := createDatabase()
	require.NoError(t, err)
	return databaseURL
}

// createDatabase leaves the database to go with the server: dropping one forces a checkpoint.
func createDatabase() (string, error) {
	name := strings.ReplaceAll(Unique("test"), "-", "_")
	if _, err := run.admin.Exec("CREATE DATABASE " + name); err != nil {
		return "", err
	}
	u, err := url.Parse(run.postgres.URL)
	if err != nil {
		return "", err
	}
	u.Path = "/" + name
	return u.String(), nil
}
