//go:build long && linux

package chart_test

import (
	"database/sql"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/storetest"
	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const allowLoopback = `--set-literal=settings.ALLOW=` + stack.AllowLoopback

func TestTheRenderedPodsRunAsProcesses(t *testing.T) {
	t.Parallel()
	// This is the Dockerfile's own build.
	build := exec.CommandContext(t.Context(), "make", "build")
	build.Dir = repositoryRoot
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	bin, err := filepath.Abs(repositoryRoot + "/bin")
	require.NoError(t, err)

	t.Run("the defaults deliver an event", func(t *testing.T) {
		t.Parallel()
		n := newNode(t, bin, render(t, allowLoopback))
		pr := n.startServices("http://", newSecret(t))
		ws, rx := pr.Workspace(rig.JSON{"profile": "standard"}), pr.Receiver()
		hook := ws.Subscribe(rx.URL)
		ws.Publish(`{"total":12}`)
		assert.NoError(t, rx.Await(1)[0].Verify(hook.Secret))
		ws.AwaitTotals(rig.JSON{"delivered": 1})
		for _, name := range slices.Backward(fleet.Services) {
			n.pods[name].process.stop()
		}
	})

	t.Run("with TLS, a config, a database each and second keys, the relay delivers a row", func(t *testing.T) {
		t.Parallel()
		values := []string{
			allowLoopback, "--set=relay.enabled=true,tls.secretName=tls,tls.gateway=true,gateway.service.port=443",
			"--set=secrets.secondServiceToken.key=second-token,secrets.secondOperatorKey.key=second-key",
			"--set-literal=config=portal: {logo: logo.svg}\nprofiles: {own: {extends: standard}}",
			`--set=configFiles.logo\.svg=PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciLz4=`,
		}
		secret, second := newSecret(t), stack.NewSecrets()
		secret["second-token"], secret["second-key"] = second.ServiceToken, second.OperatorKey
		delete(secret, "postgres-url")
		for _, name := range fleet.Services[:4] {
			secret[name], values = rig.PostgresURL(t), append(values, "--set="+name+".postgresUrl.key="+name)
		}
		n := newNode(t, bin, render(t, values...))
		var addresses []string
		for _, p := range n.pods {
			addresses = slices.AppendSeq(addresses, maps.Values(p.addresses))
		}
		n.secrets["tls"] = tlsSecret(t, addresses...)
		pr := n.startServices("https://", secret)
		pr.Operator.WithKey(second.OperatorKey).Get("/v1/admin/workspaces").Expect(http.StatusOK)
		ws, rx := pr.Workspace(rig.JSON{"profile": "own"}), pr.Receiver()
		hook := ws.Subscribe(rx.URL)

		secret["relay-postgres-url"], secret["relay-key"] = rig.PostgresURL(t), pr.Publisher().Key()
		company, err := sql.Open("postgres", secret["relay-postgres-url"])
		require.NoError(t, err)
		defer company.Close()
		schema, err := exec.CommandContext(t.Context(), filepath.Join(bin, "postrider"), "relay", "--print-schema").Output()
		require.NoError(t, err)
		_, err = company.ExecContext(t.Context(), string(schema))
		require.NoError(t, err)
		n.start("relay")
		n.await("relay", "livenessProbe")
		n.await("relay", "readinessProbe")

		_, err = company.ExecContext(t.Context(), `INSERT INTO postrider_outbox (workspace_id, type, data) VALUES ($1, $2, '{"total":12}')`, ws.ID, rig.EventType)
		require.NoError(t, err)
		assert.NoError(t, rx.Await(1)[0].Verify(hook.Secret))
		ws.AwaitTotals(rig.JSON{"delivered": 1})
		n.pods["relay"].process.stop()
	})

	t.Run("without Postgres they are alive and not ready", func(t *testing.T) {
		t.Parallel()
		n := newNode(t, bin, render(t, "--set=gateway.readinessPath=/readyz"))
		n.secrets["postrider"] = newSecret(t)
		n.secrets["postrider"]["postgres-url"] = "postgres:///db?sslmode=disable&host=" + t.TempDir() // a folder without a socket
		for name := range n.pods {
			n.start(name)
		}
		for name := range n.pods {
			n.await(name, "livenessProbe")
		}
		assert.Error(t, n.probe("subscriptions", "readinessProbe"))
		assert.ErrorContains(t, n.probe("gateway", "readinessProbe"), "503")
	})
}

// newSecret has the keys that the default values name. They end in a line end, as those made from files do.
func newSecret(t *testing.T) map[string]string {
	keys := stack.NewSecrets()
	return map[string]string{
		"postgres-url": rig.PostgresURL(t) + "\n", "redis-url": storetest.RedisURL(t) + "\n",
		"service-token": keys.ServiceToken + "\n", "encryption-keys": keys.EncryptionKeys + "\n", "operator-key": keys.OperatorKey,
	}
}

// startServices starts the five at once, as an install does, and returns a rig that calls the gateway's Service.
func (n *node) startServices(scheme string, secret map[string]string) *rig.Rig {
	n.secrets["postrider"] = secret
	for _, name := range fleet.Services {
		n.start(name)
	}
	for _, name := range fleet.Services {
		n.await(name, "livenessProbe")
		n.await(name, "readinessProbe")
	}
	gateway, port := n.behind("postrider-gateway", n.objects.named("Service", "postrider-gateway").Get("spec.ports.0.port").Raw)
	pr := rig.Attach(n.t, scheme+gateway.addresses[port], secret["operator-key"])
	pr.Operator.Await("/readyz", rig.JSON{"status": "ok"})
	return pr
}
