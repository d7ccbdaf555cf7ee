//go:build linux

package faults

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/tools/e2e/fleet"
)

const profiles = `
profiles:
  retrying:
    extends: standard
    timeout: 5s
    retry: {waits: [200ms, 200ms, 200ms, 200ms, 200ms, 200ms, 200ms, 200ms], jitter: 0}
    breaker: {failures: 0}
  holding:
    extends: retrying
    retry: {unknown: held}
`

// system is two replicas of every service, with a Postgres and a Redis behind proxies.
type system struct {
	*fleet.Fleet
	*fleet.Stores
	postgresProxy, redisProxy *proxy
	redisClient               redis.UniversalClient
}

func startSystem(t *testing.T) *system {
	t.Helper()
	f := &system{Stores: fleet.StartStores(t)}
	f.postgresProxy, f.redisProxy = startProxy(t, f.Postgres.URL), startProxy(t, f.Redis.URL)
	var err error
	f.redisClient, err = service.OpenRedis(f.redisProxy.url)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.redisClient.Close()) })
	f.Fleet = fleet.Start(t, fleet.Options{
		Binary: fleet.CurrentBinary(t), Replicas: 2, PostgresURL: f.postgresProxy.url, RedisURL: f.redisProxy.url, Config: profiles,
	})
	return f
}
