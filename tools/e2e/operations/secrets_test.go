package operations_test

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/keyring"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// dump returns every row of every table as text, with bytea in hex as pg_dump writes it.
func dump(t *testing.T, pr *rig.PrivateRig) (all string) {
	t.Helper()
	for _, service := range []string{stack.Subscriptions, stack.Matcher, stack.Dispatcher, stack.Audit} {
		var rows string
		require.NoError(t, openDatabase(t, pr, service).QueryRowContext(t.Context(), `
			SELECT string_agg(query_to_xml(format('SELECT t::text FROM %I.%I t', schemaname, tablename), false, false, '')::text, '')
			FROM pg_tables WHERE schemaname = $1`, service).Scan(&rows))
		all += rows
	}
	return all
}

const readAll = `
local read = { zset = { 'ZRANGE', 0, -1 }, hash = { 'HGETALL' }, string = { 'GET' } }
local how = read[redis.call('TYPE', KEYS[1]).ok]
return how and redis.call(how[1], KEYS[1], unpack(how, 2)) or ''`

func dumpRedis(pr *rig.PrivateRig) string {
	var mu sync.Mutex
	var all strings.Builder
	pr.EachRedis(func(ctx context.Context, master *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		keys, err := master.Keys(ctx, "*").Result()
		for _, key := range keys {
			fmt.Fprintln(&all, key, master.Eval(ctx, readAll, []string{key}).Val())
		}
		return err
	})
	return all.String()
}

func TestNoSecretIsInTheDatabaseRedisOrTheLog(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Verbose: true})
	const headerValue, responseBody = "header-value-3f9a1c", "response-body-77d0e2"
	ws := pr.Workspace(rig.JSON{"profile": "slow-retry"})
	rx := pr.Receiver(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, responseBody, http.StatusInternalServerError)
	})
	once := ws.With("Idempotency-Key", "once")
	hook := once.Post("/v1/webhooks", rig.JSON{"url": rx.URL, "events": []string{"*"}, "headers": rig.JSON{"X-Token": headerValue}}).Expect(http.StatusCreated)
	prepared := once.Post("/v1/webhooks/"+hook.Get("id").String()+"/secret-rotation", rig.JSON{}).Expect(http.StatusCreated)
	publisher := pr.Operator.With("Idempotency-Key", "once").Post("/v1/admin/keys", rig.JSON{}).Expect(http.StatusCreated)
	ws.WithKey(ws.Key()+"x").Get("/v1/webhooks").Problem(http.StatusUnauthorized, "unauthenticated")
	ws.AwaitDelivery(ws.Publish(`{}`), "pending", rig.JSON{"attempts": 1})

	secrets := []string{headerValue, responseBody, ws.Key(), publisher.Get("key").String(), pr.Secrets().OperatorKey, pr.Secrets().ServiceToken, pr.Secrets().EncryptionKeys}
	for _, secret := range []string{hook.Get("secret").String(), prepared.Get("secret").String()} {
		encoded := strings.TrimPrefix(secret, "whsec_")
		raw, err := base64.StdEncoding.DecodeString(encoded)
		require.NoError(t, err)
		secrets = append(secrets, encoded, string(raw))
	}
	for place, found := range map[string]struct{ text, known string }{
		"the database": {dump(t, pr), hook.Get("id").String()},
		"Redis":        {dumpRedis(pr), hook.Get("id").String()},
		"the log":      {pr.Log(), "CreateWebhook"},
	} {
		require.True(t, strings.Contains(found.text, found.known), "%s was not read", place)
		for i, secret := range secrets {
			assert.False(t, strings.Contains(found.text, secret) || strings.Contains(found.text, hex.EncodeToString([]byte(secret))), "secret %d is in %s", i, place)
		}
	}
}

func TestAfterReencryptingTheOldKeyCanBeDropped(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws, rx := pr.Workspace(), pr.Receiver()
	create := func() string {
		return ws.With("Idempotency-Key", "once").Post("/v1/webhooks", rig.JSON{"url": rx.URL, "events": []string{"*"}}).Expect(http.StatusCreated).Raw
	}
	created := create()
	path := "/v1/webhooks/" + ws.Get("/v1/webhooks").Expect(http.StatusOK).Get("webhooks.0.id").String()
	prepared := ws.Post(path+"/secret-rotation", rig.JSON{}).Expect(http.StatusCreated)

	old, fresh := pr.Secrets().EncryptionKeys, keyring.NewKey()
	reencrypt := func(keys string) (int, error) {
		reencryption := subscriptions.ReencryptConfig{PostgresURL: pr.PostgresURL(stack.Subscriptions)}
		require.NoError(t, reencryption.Keys.UnmarshalText([]byte(keys)))
		return reencryption.Reencrypt(t.Context())
	}
	_, err := reencrypt(fresh)
	require.ErrorContains(t, err, "3 secrets are under a key that POSTRIDER_ENCRYPTION_KEYS lacks")
	for _, want := range []int{3, 0} {
		changed, err := reencrypt(fresh + "," + old)
		require.NoError(t, err)
		require.Equal(t, want, changed)
	}

	pr.Stack().Set("POSTRIDER_ENCRYPTION_KEYS", fresh)
	pr.Restart(stack.Dispatcher, nil)
	pr.Restart(stack.Subscriptions, nil)
	assert.Equal(t, created, create())
	ws.Post(path+"/secret-rotation/activate", rig.JSON{"confirm": true, "rotation_id": prepared.Get("rotation_id").String()}).Expect(http.StatusOK)
	rig.Await(t, func() error { // until the matcher has found the subscriptions service again
		if answer := ws.TryPublish(`{}`); answer.Status != http.StatusAccepted {
			return fmt.Errorf("%s", answer)
		}
		return nil
	})
	assert.NoError(t, rx.Await(1)[0].Verify(prepared.Get("secret").String()))
}
