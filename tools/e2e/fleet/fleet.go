//go:build linux

package fleet

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// Services are in the order of a rolling upgrade.
var Services = []string{stack.Subscriptions, stack.Matcher, stack.Dispatcher, stack.Audit, stack.Gateway}

// Options say what a fleet runs, and on which stores.
type Options struct {
	// Binary is a build of postrider, or CurrentBinary.
	Binary string
	// Replicas is the number of each service.
	Replicas              int
	PostgresURL, RedisURL string
	// Config is the text of the operator's YAML file.
	Config string
	// Settings are further variables, as NAME=value.
	Settings []string
}

// Fleet is the replicas of every service, in the order of Services.
type Fleet struct {
	Secrets  stack.Secrets
	Replicas []*Replica
}

// Start starts all replicas at once, so that they race to migrate the database. When the test ends
// it kills them, and fails the test if one had ended by itself, or has logged an error or a secret.
func Start(t *testing.T, options Options) *Fleet {
	t.Helper()
	f := &Fleet{Secrets: stack.NewSecrets()}
	settings := f.plan(t, options)
	secrets := []string{f.Secrets.OperatorKey, f.Secrets.ServiceToken, f.Secrets.EncryptionKeys, options.PostgresURL, options.RedisURL, "whsec_"}
	for _, r := range f.Replicas {
		r.settings = settings
		require.NoError(t, r.Start())
		t.Cleanup(func() {
			assert.NoError(t, r.Kill())
			checkLog(t, r, secrets)
		})
	}
	f.AwaitReady(t)
	return f
}

// plan gives each replica its addresses, and returns the settings that they share.
func (f *Fleet) plan(t *testing.T, options Options) []string {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "profiles.yaml")
	require.NoError(t, os.WriteFile(config, []byte(options.Config), 0o600))
	settings := append([]string{
		"POSTRIDER_POSTGRES_URL=" + options.PostgresURL,
		"POSTRIDER_REDIS_URL=" + options.RedisURL,
		"POSTRIDER_OPERATOR_KEY=" + f.Secrets.OperatorKey,
		"POSTRIDER_SERVICE_TOKEN=" + f.Secrets.ServiceToken,
		"POSTRIDER_ENCRYPTION_KEYS=" + f.Secrets.EncryptionKeys,
		"POSTRIDER_CONFIG=" + config,
		"POSTRIDER_ALLOW=" + stack.AllowLoopback,
	}, options.Settings...)
	for _, name := range Services {
		var addresses []string
		for n := range options.Replicas {
			r := &Replica{Service: name, Name: fmt.Sprint(name, "-", n+1), Binary: options.Binary}
			r.Address, r.metricsAddress = reserveAddress(t), reserveAddress(t)
			r.logFile = filepath.Join(dir, r.Name+".log")
			f.Replicas, addresses = append(f.Replicas, r), append(addresses, r.Address)
		}
		settings = append(settings, "POSTRIDER_"+strings.ToUpper(name)+"_ADDR="+strings.Join(addresses, ","))
	}
	return settings
}

// reserveAddress returns an address that stays free while its replica restarts. Outgoing connections
// take their ports on 127.0.0.1, and other fleets cannot reserve a port that is held on 127.0.0.3.
func reserveAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.3:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	return fmt.Sprint("127.0.0.2:", listener.Addr().(*net.TCPAddr).Port)
}

// Of returns the replicas of one service.
func (f *Fleet) Of(service string) (replicas []*Replica) {
	for _, r := range f.Replicas {
		if r.Service == service {
			replicas = append(replicas, r)
		}
	}
	return replicas
}

// Attach returns a rig that calls the nth gateway, counting from 0.
func (f *Fleet) Attach(t *testing.T, n int) *rig.Rig {
	return rig.Attach(t, "http://"+f.Of(stack.Gateway)[n].Address, f.Secrets.OperatorKey)
}

// AwaitReady waits until every replica passes its health check.
func (f *Fleet) AwaitReady(t *testing.T) {
	t.Helper()
	for _, r := range f.Replicas {
		rig.Await(t, r.Probe)
	}
}

// checkLog allows warnings: an outage is one. An error is a fault that the service did not understand.
func checkLog(t *testing.T, r *Replica, secrets []string) {
	t.Helper()
	log, err := os.ReadFile(r.logFile)
	require.NoError(t, err)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, `"level":"error"`) || strings.Contains(line, "DATA RACE") || strings.HasPrefix(line, "panic") {
			t.Errorf("%s logged: %s", r.Name, line)
		}
	}
	for _, secret := range secrets {
		assert.False(t, strings.Contains(string(log), secret), "%s logged a secret", r.Name)
	}
	if t.Failed() {
		t.Logf("the log of %s ends: %s", r.Name, r.logTail())
	}
}
