package lifecycle_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/internal/storetest"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func TestALostEncryptionKeyHasItsOwnErrorCodeAndLosesNoDelivery(t *testing.T) {
	t.Parallel()
	redis, err := localstore.StartRedis(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, redis.Stop()) })
	clock := new(storetest.Clock)
	options := stack.Options{PostgresURL: rig.PostgresURL(t), RedisURL: redis.URL, Secrets: stack.NewSecrets(), Now: clock.Now}
	runWith := func(keys string, use func(*rig.Rig)) {
		options.Secrets.EncryptionKeys = keys
		running, err := stack.Start(t.Context(), options)
		require.NoError(t, err)
		defer func() { assert.NoError(t, running.Stop()) }()
		use(rig.Attach(t, running.URL, options.Secrets.OperatorKey))
	}
	oldKey, newKey := keyring.NewKey(), keyring.NewKey()

	var c customer
	runWith(oldKey, func(pr *rig.Rig) { c = newCustomer(pr, "hintadata") })
	awaitOnlyDelivery := func(pr *rig.Rig, members rig.JSON) {
		rig.Has(t, pr.Operator.WithKey(c.Key()).Await("/v1/webhook-deliveries", members), rig.JSON{"deliveries.#": 1})
	}
	runWith(newKey, func(pr *rig.Rig) {
		pr.Operator.Post("/v1/events", c.Event(`{}`)).Expect(http.StatusAccepted)
		awaitOnlyDelivery(pr, rig.JSON{"deliveries.0.last_error_code": "encryption", "deliveries.0.status": "pending"})
		assert.Empty(t, c.rx.Requests())
	})
	clock.Advance(time.Minute) // Past the wait before the dispatcher looks again.
	runWith(newKey+","+oldKey, func(pr *rig.Rig) {
		awaitOnlyDelivery(pr, rig.JSON{"deliveries.0.status": "delivered", "deliveries.0.attempts": 1})
		assert.NoError(t, verifyHintadata(c.rx.Await(1)[0], c.hook.Secret))
	})
}
