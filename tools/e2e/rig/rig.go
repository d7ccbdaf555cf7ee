// Package rig runs all of Postrider for a test, and plays the parts around it:
// the operator, a customer, the customer's receiver and the network between them.
//
//	pr := rig.Shared(t)
//	ws, rx := pr.Workspace(), pr.Receiver(rig.Status(500), rig.Status(200))
//	ws.Subscribe(rx.URL)
//	event := ws.Publish(`{"total": 12}`)
//	delivery := ws.AwaitDelivery(event, "delivered")
//
// Take Shared unless the test moves the clock, restarts a service, touches Redis or
// needs other settings; then take Private. Everything here is bound to the test that
// made it, so a subtest takes a rig of its own. A line logged at Error level fails the run.
package rig

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/storetest"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// Rig is one test's view of a running Postrider.
type Rig struct {
	// Operator calls with the operator key.
	Operator Client
	Network  *Network

	t *testing.T
	// installation is nil in a rig from Attach.
	installation *installation
}

// Shared returns the Postrider that most tests use at once, each in its own workspaces.
// Do not broadcast on it: the event would reach other tests' subscriptions.
func Shared(t *testing.T) *Rig {
	t.Helper()
	return join(t, &run.shared)
}

// Broadcasting returns the Postrider shared by tests that broadcast. Each of them
// subscribes only to event types, or filters on values, that come from Unique.
func Broadcasting(t *testing.T) *Rig {
	t.Helper()
	return join(t, &run.broadcasting)
}

func join(t *testing.T, shared *lazyInstallation) *Rig {
	t.Helper()
	installed, err := shared.get()
	require.NoError(t, err)
	return newRig(t, installed)
}

func newRig(t *testing.T, installed *installation) *Rig {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("Postrider's warnings and errors:\n" + installed.warnings())
		}
	})
	r := Attach(t, installed.stack.URL, installed.secrets.OperatorKey)
	r.Network, r.installation = installed.network, installed
	return r
}

// Attach returns a rig for a Postrider that the test started itself, on loopback.
// That Postrider does not consult the rig's Network.
func Attach(t *testing.T, url, operatorKey string) *Rig {
	return &Rig{t: t, Network: newNetwork(), Operator: Client{t: t, url: url}.WithKey(operatorKey)}
}

// Stack returns the running services, for their gRPC addresses.
func (r *Rig) Stack() *stack.Stack { return r.installation.stack }

// PrivateRig is a Postrider that one test has to itself, and may disturb.
type PrivateRig struct {
	*Rig
	// Clock is every service's time.
	Clock *storetest.Clock
}

// Private starts a Postrider that stops when the test ends.
func Private(t *testing.T, settings Settings) *PrivateRig {
	t.Helper()
	run.privateSlots <- struct{}{}
	t.Cleanup(func() { <-run.privateSlots })

	installed, err := install(settings)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, installed.remove()) })
	return &PrivateRig{Rig: newRig(t, installed), Clock: installed.clock}
}

// Restart stops a service, runs whileDown, and starts the service again.
func (r *PrivateRig) Restart(service string, whileDown func()) {
	r.t.Helper()
	require.NoError(r.t, r.installation.stack.Restart(service, whileDown))
}

// Log returns what the services have logged.
func (r *PrivateRig) Log() string { return asText(r.installation.logs.All()) }

// Secrets returns those that the services were started with.
func (r *PrivateRig) Secrets() stack.Secrets { return r.installation.secrets }

// Unique returns a name that no other test uses, fit for an id, an event type or a host.
func Unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:12]) }
