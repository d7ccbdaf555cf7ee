package lifecycle_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// awkward is data that any decoding and encoding would alter.
const awkward = `{"z":1, "a":1.0,"id":7615917337495251231,"t":"a<b & \u00e9"}`

func TestStripesVerifierAcceptsTheRawBodyAndNoOtherSpellingOfIt(t *testing.T) {
	t.Parallel()
	for profile, header := range map[string]string{"hintadata": "X-Webhook-Signature", "moxlade": "X-Moxlade-Signature"} {
		c := shared(t, profile)
		c.Publish(awkward)
		request := c.rx.Await(1)[0]
		assert.Regexp(t, `^t=\d{10},v1=[0-9a-f]{64}$`, request.Header.Get(header))

		request.Header.Set("X-Webhook-Signature", request.Header.Get(header))
		assert.NoError(t, verifyHintadata(request, c.hook.Secret), profile)
		assert.Error(t, verifyHintadata(request, c.hook.Secret+"x"), profile)
		request.Body = request.Get("@pretty").Raw
		assert.Error(t, verifyHintadata(request, c.hook.Secret), profile)
	}
}

func TestEveryAttemptCarriesTheEventsIDToDeduplicateBy(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick-hintadata", rig.Drop, rig.Status(200))
	event := c.Publish(`{}`)
	c.AwaitDelivery(event, "delivered", rig.JSON{"attempts": 2})
	for _, request := range c.rx.Await(2) {
		assert.Equal(t, event, request.Header.Get("Idempotency-Key"))
		assert.Equal(t, event, request.Get("id").String())
	}
}

func TestEachBodyFormWrapsTheDataUnchanged(t *testing.T) {
	t.Parallel()
	const at = "2026-03-04T05:06:07Z"
	send := func(profile string) rig.Request {
		c := shared(t, profile)
		c.Publish(awkward, rig.JSON{"id": "e1", "occurred_at": at, "subject": "job-7"})
		return c.rx.Await(1)[0]
	}
	for profile, body := range map[string]string{
		"raw":       awkward,
		"standard":  `{"type":"order.paid","timestamp":"` + at + `","data":` + awkward + `}`,
		"hintadata": `{"id":"e1","type":"order.paid","created_at":"` + at + `","data":` + awkward + `}`,
		"propraven": `{"event_id":"e1","event_type":"order.paid","occurred_at":"` + at + `","delivery_attempt":1,` + awkward[1:],
	} {
		assert.Equal(t, body, send(profile).Body, profile)
	}
	match := send("moxlade")
	rig.Has(t, match.Get("@this"), rig.JSON{"event_type": "search.matched", "from_state": nil, "payload.upwork_id": "job-7"})
	assert.Positive(t, match.Get("entity_id").Int())
}

func TestCustomHeadersAreSentAndReplacedAsAWhole(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick")
	c.change(rig.JSON{"headers": rig.JSON{"Authorization": "Bearer one", "X-Team": "billing"}})
	header := c.deliver().Header
	assert.Equal(t, "Bearer one", header.Get("Authorization"))
	assert.Equal(t, "billing", header.Get("X-Team"))

	c.change(rig.JSON{"headers": rig.JSON{"Authorization": "Bearer two"}})
	header = c.deliver().Header
	assert.Equal(t, "Bearer two", header.Get("Authorization"))
	assert.NotContains(t, header, "X-Team")
}

func TestCustomHeadersCannotReplaceOurOwn(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata")
	for _, name := range []string{"x-webhook-signature", "Idempotency-Key", "Content-Type", "Connection"} {
		c.Patch(c.hook.Path, rig.JSON{"headers": rig.JSON{name: "mine"}}).Problem(400, "invalid_request", "headers")
	}
	assert.NoError(t, verifyHintadata(c.deliver(), c.hook.Secret))
}

func TestAnEd25519SubscriptionVerifiesWithItsPublicKeyThroughARotation(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c := customer{Workspace: pr.Workspace(rig.JSON{"profile": "standard"}), rx: pr.Receiver()}
	c.hook = c.Subscribe(c.rx.URL, rig.JSON{"signature": "ed25519"})
	assert.Empty(t, c.hook.Secret)
	first := c.hook.Record.Get("public_key").String()
	assert.True(t, signedByEd25519(t, c.deliver(), first))

	rotation := c.Post(c.hook.Path+"/secret-rotation", rig.JSON{}).Expect(http.StatusCreated)
	second := rotation.Get("public_key").String()
	assert.False(t, rotation.Get("secret").Exists())
	assert.False(t, signedByEd25519(t, c.deliver(), second))

	c.activate(rotation).Expect(http.StatusOK)
	request := c.deliver()
	assert.True(t, signedByEd25519(t, request, first))
	assert.True(t, signedByEd25519(t, request, second))

	pr.Workspace(rig.JSON{"profile": "hintadata"}).TrySubscribe(c.rx.URL, rig.JSON{"signature": "ed25519"}).Problem(400, "invalid_request", "signature")
}

func signedByEd25519(t *testing.T, request rig.Request, publicKey string) bool {
	t.Helper()
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(publicKey, "whpk_"))
	require.NoError(t, err)
	signed := fmt.Appendf(nil, "%s.%s.%s", request.EventID(), request.Header.Get("webhook-timestamp"), request.Body)
	for entry := range strings.FieldsSeq(request.Header.Get("webhook-signature")) {
		signature, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(entry, "v1a,"))
		require.NoError(t, err)
		if ed25519.Verify(key, signed, signature) {
			return true
		}
	}
	return false
}
