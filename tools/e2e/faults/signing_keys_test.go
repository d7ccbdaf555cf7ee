//go:build linux

package faults

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const operatorSigned = `
profiles:
  quick:
    body: raw
    signature:
      header: Token
      algorithm: ecdsa-p256
      key: operator
      jwt: {claims: {digest: "{body|sha256|hex}"}}
    timeout: 5s
    retry: {waits: [200ms, 200ms, 200ms, 200ms, 200ms, 200ms], jitter: 0}
`

// verifyToken checks a token against a JWK Set, and returns its kid and the digest that it vouches for.
func verifyToken(text, published string) (kid, digest string, err error) {
	var set jose.JSONWebKeySet
	if err := json.Unmarshal([]byte(published), &set); err != nil {
		return "", "", err
	}
	token, err := jose.ParseSignedCompact(text, []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		return "", "", err
	}
	claims, err := token.Verify(set)
	return token.Signatures[0].Header.KeyID, gjson.GetBytes(claims, "digest").Str, err
}

func TestEveryRequestVerifiesAgainstEveryGatewayAcrossRotationsAndKills(t *testing.T) {
	const events = 20
	stores := fleet.StartStores(t)
	f := fleet.Start(t, fleet.Options{
		Binary: fleet.CurrentBinary(t), Replicas: 2, PostgresURL: stores.Postgres.URL, RedisURL: stores.Redis.URL, Config: operatorSigned,
	})
	gateways := []*rig.Rig{f.Attach(t, 0), f.Attach(t, 1)}
	operator := gateways[0].Operator
	rig.Has(t, operator.Get("/v1/admin/signing-keys").Expect(http.StatusOK), rig.JSON{"signing_keys.#": 1})

	// The receiver fetches the keys as each request arrives, and notes which key signed each body.
	var signers sync.Map
	ws := gateways[0].Workspace()
	rx := gateways[0].Receiver(func(w http.ResponseWriter, r *http.Request) {
		var kid, digest string
		for _, gateway := range gateways {
			published := gateway.Operator.WithKey("").Get("/.well-known/jwks.json")
			if t.Context().Err() != nil { // the end of the test cuts off the fetch for a repeated request
				return
			}
			if published.Status == http.StatusServiceUnavailable {
				w.WriteHeader(published.Status)
				return
			}
			var err error
			kid, digest, err = verifyToken(r.Header.Get("Token"), published.Body)
			assert.NoError(t, err)
		}
		signers.LoadOrStore(digest, kid)
	})
	ws.Subscribe(rx.URL)
	data := func(name string, i int) string { return fmt.Sprintf(`{"name":"%s-%d"}`, name, i) }
	publish := func(name string) {
		for i := range events {
			ws.Publish(data(name, i))
		}
	}
	await := func(name string) (kids []any) {
		for i := range events {
			rig.Await(t, func() error {
				sum := sha256.Sum256([]byte(data(name, i)))
				kid, arrived := signers.Load(hex.EncodeToString(sum[:]))
				if !arrived {
					return fmt.Errorf("%s-%d has not arrived", name, i)
				}
				kids = append(kids, kid)
				return nil
			})
		}
		return kids
	}

	for _, victim := range []string{stack.Subscriptions, stack.Dispatcher} {
		publish("before-" + victim)
		rotate := operator.With("Idempotency-Key", victim)
		kid := rotate.Post("/v1/admin/signing-keys", rig.JSON{}).Expect(http.StatusCreated).Get("kid").Str
		publish("after-" + victim)
		replica := f.Of(victim)[0]
		require.NoError(t, replica.Kill())
		require.NoError(t, replica.Start())
		f.AwaitReady(t)
		publish("restarted-" + victim)

		await("before-" + victim)
		for _, signer := range append(await("after-"+victim), await("restarted-"+victim)...) {
			assert.Equal(t, kid, signer)
		}
		rig.Has(t, rotate.Post("/v1/admin/signing-keys", rig.JSON{}).Expect(http.StatusCreated), rig.JSON{"kid": kid})
	}
	rig.Has(t, operator.Get("/v1/admin/signing-keys").Expect(http.StatusOK), rig.JSON{"signing_keys.#": 3})
}
