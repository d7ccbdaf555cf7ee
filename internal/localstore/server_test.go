package localstore_test

import (
	"context"
	"database/sql"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	_ "github.com/lib/pq"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
)

func start(t *testing.T, starter func(context.Context, string) (*localstore.Server, error), dir string) *localstore.Server {
	t.Helper()
	server, err := starter(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Stop() }) // some tests crash it on purpose
	return server
}

func execute(t *testing.T, postgresURL, statement string, into ...any) {
	t.Helper()
	db, err := sql.Open("postgres", postgresURL)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.QueryRowContext(t.Context(), statement).Scan(into...))
}

func commitRow(t *testing.T, postgresURL string) {
	t.Helper()
	execute(t, postgresURL, "CREATE TABLE kept (word text); INSERT INTO kept VALUES ('héllo') RETURNING word", new(string))
}

func requireRow(t *testing.T, postgresURL string) {
	t.Helper()
	var word string
	execute(t, postgresURL, "SELECT word FROM kept", &word)
	require.Equal(t, "héllo", word)
}

func pingRedis(t *testing.T, redisURL string) error {
	t.Helper()
	options, err := redis.ParseURL(redisURL)
	require.NoError(t, err)
	client := redis.NewClient(options)
	defer client.Close()
	return client.Ping(t.Context()).Err()
}

func parseURL(t *testing.T, raw string) *url.URL {
	t.Helper()
	u, err := url.Parse(raw)
	require.NoError(t, err)
	return u
}

func TestPostgresIsDurableAndPrivateUnderAClosedParent(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	require.NoError(t, os.Chmod(parent, 0o700))
	dir := filepath.Join(parent, `it's "my" data`)
	server := start(t, localstore.StartPostgres, dir)

	for name, want := range map[string]string{"fsync": "on", "synchronous_commit": "on", "listen_addresses": "127.0.0.1"} {
		var got string
		execute(t, server.URL, "SHOW "+name, &got)
		require.Equal(t, want, got, name)
	}

	unauthorized := parseURL(t, server.URL)
	unauthorized.User = url.UserPassword(unauthorized.User.Username(), "wrong")
	db, err := sql.Open("postgres", unauthorized.String())
	require.NoError(t, err)
	defer db.Close()
	require.ErrorContains(t, db.PingContext(t.Context()), "password authentication failed")

	info, err := os.Stat(parent)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o700), info.Mode().Perm(), "the parent stays closed")

	commitRow(t, server.URL)
	require.NoError(t, server.Stop())
	requireRow(t, start(t, localstore.StartPostgres, dir).URL)
}

func TestKilledPostgresIsReportedAndKeepsItsCommits(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := start(t, localstore.StartPostgres, dir)
	commitRow(t, server.URL)

	require.NoError(t, syscall.Kill(server.PID(), syscall.SIGKILL))
	<-server.Done()
	require.ErrorContains(t, server.Stop(), "killed")

	requireRow(t, start(t, localstore.StartPostgres, dir).URL)
}

func TestRedisNeedsItsPassword(t *testing.T) {
	t.Parallel()
	server := start(t, localstore.StartRedis, t.TempDir())
	require.NoError(t, pingRedis(t, server.URL))

	unauthorized := parseURL(t, server.URL)
	unauthorized.User = nil
	require.ErrorContains(t, pingRedis(t, unauthorized.String()), "NOAUTH")
}

func TestSecondServerInAFolderIsRefusedAndHarmsNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, localstore.StartRedis, dir)

	_, err := localstore.StartRedis(t.Context(), dir)
	require.ErrorIs(t, err, localstore.ErrInUse)
	require.NoError(t, pingRedis(t, first.URL))
}

func TestServerMovesWhenItsPortIsTaken(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, localstore.StartRedis, dir)
	require.NoError(t, first.Stop())
	squatter, err := net.Listen("tcp", parseURL(t, first.URL).Host)
	require.NoError(t, err)
	defer squatter.Close()

	second := start(t, localstore.StartRedis, dir)
	require.NotEqual(t, first.URL, second.URL)
	require.NoError(t, pingRedis(t, second.URL))
}

func TestCancelledStartLeavesTheFolderUsable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := localstore.StartPostgres(ctx, dir)
	require.ErrorIs(t, err, context.Canceled)

	commitRow(t, start(t, localstore.StartPostgres, dir).URL)
}
