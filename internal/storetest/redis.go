package storetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
)

// RedisURL returns the URL of a new Redis server that stops when the test ends.
// Nothing else uses it, so the test may flush it.
func RedisURL(t testing.TB) string {
	t.Helper()
	server, err := localstore.StartRedis(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	return server.URL
}
