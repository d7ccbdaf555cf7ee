//go:build linux

package fleet_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func TestMain(m *testing.M) { fleet.Main(m) }

// The steps are those of docs/operations.md.
func TestTheOperatorKeyAndTheServiceTokenChangeWithNoFailedCall(t *testing.T) {
	stores := fleet.StartStores(t)
	f := fleet.Start(t, fleet.Options{
		Binary: fleet.CurrentBinary(t), Replicas: 2, PostgresURL: stores.Postgres.URL, RedisURL: stores.Redis.URL,
		Settings: []string{"POSTRIDER_REQUEST_RATE=0"},
	})
	old, fresh := f.Secrets, stack.NewSecrets()
	pr := f.Attach(t, 0)
	ws, rx := pr.Workspace(rig.JSON{"profile": "standard"}), pr.Receiver()
	ws.Subscribe(rx.URL)
	calls := startTraffic(t, pr.Operator, ws)

	// The first replicas of all four backends restart together, and then the second ones.
	roll := func(first, second stack.Secrets) {
		settings := inFiles(t, map[string]string{
			"SERVICE_TOKEN": first.ServiceToken, "SECOND_SERVICE_TOKEN": second.ServiceToken,
			"OPERATOR_KEY": first.OperatorKey, "SECOND_OPERATOR_KEY": second.OperatorKey,
		})
		for n := range 2 {
			var restarts errgroup.Group
			for _, backend := range fleet.Services[:4] {
				replica := f.Of(backend)[n]
				replica.Overrides = settings
				restarts.Go(func() error { return errors.Join(replica.Stop(), replica.Start()) })
			}
			require.NoError(t, restarts.Wait())
			f.AwaitReady(t)
			calls.awaitMore()
		}
	}
	roll(old, fresh)
	calls.operator.Store(new(pr.Operator.WithKey(fresh.OperatorKey)))
	roll(fresh, old)
	roll(fresh, stack.Secrets{})
	published := calls.stop()

	fleet.AwaitSettled(t, ws, "the workspace", published)
	assert.ElementsMatch(t, published, rig.EventIDs(rx.Requests()))
	for _, replica := range f.Replicas {
		log, err := replica.Log()
		require.NoError(t, err)
		// A refused call between services would be retried, and show only here.
		for _, text := range []string{"the key is unknown", "Unauthenticated", fresh.OperatorKey, fresh.ServiceToken} {
			assert.NotContains(t, log, text, replica.Name)
		}
	}
	for _, retired := range []string{old.OperatorKey, old.ServiceToken} {
		pr.Operator.WithKey(retired).Get("/v1/admin/workspaces").Problem(http.StatusUnauthorized, "unauthenticated")
	}
}

// inFiles returns the variables that take these settings from files. An empty one is left unset.
func inFiles(t *testing.T, secrets map[string]string) (variables []string) {
	dir := t.TempDir()
	for name, secret := range secrets {
		variables = append(variables, "POSTRIDER_"+name+"=")
		if secret != "" {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(secret+"\n"), 0o600))
			variables = append(variables, "POSTRIDER_"+name+"_FILE="+filepath.Join(dir, name))
		}
	}
	return variables
}

// traffic calls every backend without a pause, as the operator and as a workspace. It never retries.
type traffic struct {
	t        *testing.T
	operator atomic.Pointer[rig.Client]
	rounds   atomic.Int64
	stop     func() (published []string)
}

func startTraffic(t *testing.T, operator rig.Client, ws *rig.Workspace) *traffic {
	tr := &traffic{t: t}
	tr.operator.Store(&operator)
	var (
		stopped   atomic.Bool
		running   sync.WaitGroup
		published []string
	)
	running.Go(func() {
		for ; !stopped.Load(); tr.rounds.Add(1) {
			operator, id := tr.operator.Load(), rig.Unique("event")
			answer := operator.Post("/v1/events", ws.Event(`{}`, rig.JSON{"id": id}))
			if assert.Equal(t, http.StatusAccepted, answer.Status, answer) {
				published = append(published, id)
			}
			for _, caller := range []rig.Client{ws.Client, operator.With("Postrider-Workspace", ws.ID)} {
				for _, path := range []string{"/v1/webhooks", "/v1/webhook-deliveries?limit=1", "/v1/webhook-metrics"} {
					answer := caller.Get(path)
					assert.Equal(t, http.StatusOK, answer.Status, answer)
				}
			}
		}
	})
	tr.stop = func() []string {
		stopped.Store(true)
		running.Wait()
		return published
	}
	t.Cleanup(func() { tr.stop() })
	return tr
}

func (tr *traffic) awaitMore() {
	wanted := tr.rounds.Load() + 5
	rig.Await(tr.t, func() error {
		if done := tr.rounds.Load(); done < wanted {
			return fmt.Errorf("%d rounds of calls are done, of %d", done, wanted)
		}
		return nil
	})
}
