//go:build linux

package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	// DNS, if set, is the replicas' only name server, and each service is a name in it. It needs CurrentBinary.
	DNS *DNS
}

// Fleet is the replicas of every service, in the order of Services.
type Fleet struct {
	Secrets  stack.Secrets
	Replicas []*Replica

	dns *DNS
	// replacing lets Of run beside Replace.
	replacing sync.Mutex
}

// Start starts all replicas at once, so that they race to migrate the database. When the test ends
// it kills them, and fails the test if one had ended by itself, or has logged an error or a secret.
func Start(t *testing.T, options Options) *Fleet {
	t.Helper()
	f := &Fleet{Secrets: stack.NewSecrets(), dns: options.DNS}
	settings := f.plan(t, options)
	secrets := []string{f.Secrets.OperatorKey, f.Secrets.ServiceToken, f.Secrets.EncryptionKeys, options.PostgresURL, options.RedisURL, "whsec_"}
	for i, r := range f.Replicas {
		r.settings = settings
		require.NoError(t, r.Start())
		t.Cleanup(func() {
			assert.NoError(t, f.Replicas[i].Kill())
			checkLog(t, f.Replicas[i], secrets)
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
	if f.dns != nil {
		settings = append(settings, dnsVariable+"="+f.dns.conn.LocalAddr().String())
	}
	for _, name := range Services {
		port, metricsPort := ReservePort(t), ReservePort(t)
		for n := range options.Replicas {
			r := &Replica{Service: name, Name: fmt.Sprint(name, "-", n+1), Binary: options.Binary, port: port, metricsPort: metricsPort}
			r.Address, r.metricsAddress = port.NewAddress(), metricsPort.NewAddress()
			r.logFile = filepath.Join(dir, r.Name+".log")
			f.Replicas = append(f.Replicas, r)
		}
		settings = append(settings, "POSTRIDER_"+strings.ToUpper(name)+"_ADDR="+f.announce(name))
	}
	return settings
}

// announce puts a service's replicas behind its name, and returns that. Without a name server it returns their list.
func (f *Fleet) announce(service string) string {
	var addresses []string
	for _, r := range f.Of(service) {
		addresses = append(addresses, r.Address)
	}
	if f.dns == nil {
		return strings.Join(addresses, ",")
	}
	return f.dns.Point(service, addresses...)
}

// Replace starts a replica at a new address, puts it in the old one's place in DNS, and stops the old one at once.
// The new one takes over the name and the log.
func (f *Fleet) Replace(old *Replica) error {
	r := &Replica{
		Service: old.Service, Name: old.Name, Binary: old.Binary, Address: old.port.NewAddress(), metricsAddress: old.metricsPort.NewAddress(),
		port: old.port, metricsPort: old.metricsPort, logFile: old.logFile, settings: old.settings,
	}
	if err := r.Start(); err != nil {
		return err
	}
	err := r.AwaitListening()
	f.replacing.Lock()
	f.Replicas[slices.Index(f.Replicas, old)] = r
	f.replacing.Unlock()
	f.announce(r.Service)
	return errors.Join(err, old.Stop())
}

// Of returns the replicas of one service.
func (f *Fleet) Of(service string) (replicas []*Replica) {
	f.replacing.Lock()
	defer f.replacing.Unlock()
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
	log, err := r.Log()
	require.NoError(t, err)
	for line := range strings.Lines(log) {
		if strings.Contains(line, `"level":"error"`) || strings.Contains(line, "DATA RACE") || strings.HasPrefix(line, "panic") {
			t.Errorf("%s logged: %s", r.Name, line)
		}
	}
	for _, secret := range secrets {
		assert.False(t, strings.Contains(log, secret), "%s logged a secret", r.Name)
	}
	if t.Failed() {
		t.Logf("the log of %s ends: %s", r.Name, r.logTail())
	}
}
