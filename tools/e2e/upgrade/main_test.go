//go:build linux

package upgrade

import (
	"flag"
	"testing"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
)

var long = flag.Bool("long", false, "upgrade from every release, with more data and in more orders")

// A dead dispatcher's deliveries wait for the timeout, so it is only as long as a busy machine needs.
const profiles = `
profiles:
  retrying:
    extends: standard
    timeout: 10s
    retry: {waits: [500ms, 500ms, 500ms, 500ms], jitter: 0}
    breaker: {failures: 0}
  holding:
    extends: retrying
    retry: {unknown: held}
  single-attempt:
    extends: retrying
    retry: {waits: []}
  slow-retry:
    extends: retrying
    retry: {waits: [1h]}
`

func TestMain(m *testing.M) { fleet.Main(m) }

// startFleet runs a binary on empty stores, and returns the URL of its Postgres too.
func startFleet(t *testing.T, binary string, replicas int) (f *fleet.Fleet, postgresURL string) {
	t.Helper()
	stores := fleet.StartStores(t)
	return fleet.Start(t, fleet.Options{
		Binary: binary, Replicas: replicas, PostgresURL: stores.Postgres.URL, RedisURL: stores.Redis.URL, Config: profiles,
		// Paging through thousands of deliveries would meet the request limit.
		Settings: []string{"POSTRIDER_REQUEST_RATE=0"},
	}), stores.Postgres.URL
}
