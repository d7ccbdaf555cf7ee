package e2e_test

import (
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// These tests name addresses only to a rig.Network, which connects to nothing but the test's receivers.

func TestOnlyPublicHTTPSDestinationsAreAccepted(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Allow: "none"})
	ws := pr.Workspace()
	pr.Network.Resolve("private.example.com", "10.0.0.1")
	pr.Network.Resolve("public.example.com", rig.PublicAddress)

	for _, host := range []string{
		"127.0.0.1", "[::1]", "localhost", "2130706433", "127.1", "0.0.0.0", "[::]", "10.0.0.1", "private.example.com",
		"[::ffff:127.0.0.1]", "[::ffff:7f00:1]", "[64:ff9b::7f00:1]", "[2002:7f00:1::]", "198.18.0.1", "240.0.0.1",
		"user:password@public.example.com",
	} {
		ws.TrySubscribe("https://"+host+"/hook").Problem(http.StatusUnprocessableEntity, "destination_denied")
	}
	ws.TrySubscribe("http://public.example.com/hook").Problem(http.StatusUnprocessableEntity, "destination_denied", "https")

	ws.Subscribe("https://public.example.com:8443/hook")
	ws.Subscribe("https://not-resolving-yet.example.com/hook")
	assert.Empty(t, pr.Network.Dialed(), "registering connects to nothing")
}

func TestTheAddressIsJudgedAgainWhenItIsDialled(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Allow: "none"})
	ws, rx := pr.Workspace(), pr.TLSReceiver()
	name, url := pr.Network.Host(rx, rig.PublicAddress)
	hook := ws.Subscribe(url)

	pr.Network.Resolve(name, "127.0.0.1")
	rig.Has(t, ws.AwaitDelivery(ws.Publish(`{}`), "failed"), rig.JSON{"attempts": 1, "last_error_code": "destination_denied"})
	assert.Empty(t, pr.Network.Dialed())

	pr.Network.Resolve(name, "127.0.0.1", rig.PublicAddress)
	ws.AwaitDelivery(ws.Publish(`{}`), "delivered")
	assert.NoError(t, rx.Await(1)[0].Verify(hook.Secret))
	for _, dialed := range pr.Network.Dialed() {
		assert.Equal(t, rig.PublicAddress, netip.MustParseAddrPort(dialed).Addr().String())
	}
}

func TestAFailedLookupIsRetried(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace(rig.JSON{"profile": "slow-retry"})
	name, url := pr.Network.Host(pr.TLSReceiver(), rig.PublicAddress)
	ws.Subscribe(url)

	pr.Network.Resolve(name)
	event := ws.Publish(`{}`)
	ws.AwaitDelivery(event, "pending", rig.JSON{"attempts": 1, "last_error_code": "dns"})

	pr.Network.Resolve(name, rig.PublicAddress)
	pr.Clock.Advance(time.Minute)
	rig.Has(t, ws.AwaitDelivery(event, "delivered"), rig.JSON{"attempt_history.#.error_code": []any{"dns", nil}})
}
