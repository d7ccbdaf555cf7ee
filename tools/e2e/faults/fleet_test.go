//go:build linux

package faults

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

var services = []string{stack.Subscriptions, stack.Matcher, stack.Dispatcher, stack.Audit, stack.Gateway}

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

// fleet is two replicas of every service, each a process, with a Postgres and a Redis behind proxies.
type fleet struct {
	dir                       string
	secrets                   stack.Secrets
	postgres, redis           *localstore.Server
	postgresProxy, redisProxy *proxy
	redisClient               redis.UniversalClient
	replicas                  []*replica
}

// startFleet starts all ten at once on an empty database, so that they race to migrate it.
func startFleet(t *testing.T) *fleet {
	t.Helper()
	f := &fleet{dir: t.TempDir(), secrets: stack.NewSecrets()}
	var err error
	f.postgres, err = localstore.StartPostgres(t.Context(), f.dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.postgres.Stop()) })
	f.redis, err = localstore.StartRedis(t.Context(), f.dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.redis.Stop()) })
	f.postgresProxy, f.redisProxy = startProxy(t, f.postgres.URL), startProxy(t, f.redis.URL)
	f.redisClient, err = service.OpenRedis(f.redisProxy.url)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.redisClient.Close()) })

	settings := f.plan(t)
	for _, r := range f.replicas {
		r.settings = settings
		require.NoError(t, r.start())
		t.Cleanup(func() {
			assert.NoError(t, r.kill())
			f.checkLog(t, r)
		})
	}
	f.awaitReady(t)
	return f
}

// plan gives each replica an address, and returns the settings that they share.
func (f *fleet) plan(t *testing.T) []string {
	t.Helper()
	config := filepath.Join(f.dir, "profiles.yaml")
	require.NoError(t, os.WriteFile(config, []byte(profiles), 0o600))
	settings := []string{
		"POSTRIDER_POSTGRES_URL=" + f.postgresProxy.url,
		"POSTRIDER_REDIS_URL=" + f.redisProxy.url,
		"POSTRIDER_OPERATOR_KEY=" + f.secrets.OperatorKey,
		"POSTRIDER_SERVICE_TOKEN=" + f.secrets.ServiceToken,
		"POSTRIDER_ENCRYPTION_KEYS=" + f.secrets.EncryptionKeys,
		"POSTRIDER_CONFIG=" + config,
		"POSTRIDER_ALLOW=" + stack.AllowLoopback,
	}
	for _, name := range services {
		var addresses []string
		for n := range 2 {
			// Outgoing connections take their ports on 127.0.0.1, so none can take this one during a restart.
			listener, err := net.Listen("tcp", "127.0.0.2:0")
			require.NoError(t, err)
			defer listener.Close()
			r := &replica{service: name, name: fmt.Sprint(name, "-", n+1), address: listener.Addr().String()}
			r.logFile = filepath.Join(f.dir, r.name+".log")
			f.replicas, addresses = append(f.replicas, r), append(addresses, r.address)
		}
		settings = append(settings, "POSTRIDER_"+strings.ToUpper(name)+"_ADDR="+strings.Join(addresses, ","))
	}
	return settings
}

func (f *fleet) of(service string) (replicas []*replica) {
	for _, r := range f.replicas {
		if r.service == service {
			replicas = append(replicas, r)
		}
	}
	return replicas
}

func (f *fleet) awaitReady(t *testing.T) {
	t.Helper()
	for _, r := range f.replicas {
		rig.Await(t, r.probe)
	}
}

// checkLog allows warnings: an outage is one. An error is a fault that the service did not understand.
func (f *fleet) checkLog(t *testing.T, r *replica) {
	t.Helper()
	log, err := os.ReadFile(r.logFile)
	require.NoError(t, err)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, `"level":"error"`) || strings.Contains(line, "DATA RACE") || strings.HasPrefix(line, "panic") {
			t.Errorf("%s logged: %s", r.name, line)
		}
	}
	for _, secret := range []string{f.secrets.OperatorKey, f.secrets.ServiceToken, f.secrets.EncryptionKeys, f.postgresProxy.url, f.redisProxy.url, "whsec_"} {
		assert.False(t, strings.Contains(string(log), secret), "%s logged a secret", r.name)
	}
}
