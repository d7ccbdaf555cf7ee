package operations_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

var drained = flag.Int("drained", 1200, "how many deliveries to send before checking that nothing is left")

// awaitOnlyRateLimited waits until the operator's list has ws, and no other workspace, under request_rate.
// One slow call may also put ws there under request_work.
func awaitOnlyRateLimited(pr *rig.Rig, ws *rig.Workspace) {
	pr.Operator.Await("/v1/admin/limits", rig.JSON{`holds.#(limit=="request_rate")#.workspace_id`: []string{ws.ID}})
}

func TestAWorkspacesRequestsShareOneLimitAcrossServicesAndKeys(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Variables: map[string]string{"POSTRIDER_REQUEST_RATE": "1", "POSTRIDER_REQUEST_BURST": "3"}})
	ws, other := pr.Workspace(), pr.Workspace()
	secondKey := ws.WithNewKey(rig.JSON{})
	var refusal rig.Answer
	rig.Await(t, func() error {
		rig.Together(8, func(int) rig.Answer { return ws.Get("/v1/webhooks") })
		if refusal = secondKey.Get("/v1/webhook-metrics"); refusal.Status == http.StatusOK {
			return fmt.Errorf("not limited: %s", refusal)
		}
		return nil
	})
	refusal.Problem(http.StatusTooManyRequests, "rate_limited")
	assert.Equal(t, "1", refusal.Header.Get("Retry-After"))

	assert.Contains(t, refusal.Body, `"reason":"request_rate"`)
	awaitOnlyRateLimited(pr.Rig, ws)
	other.Get("/v1/admin/limits").Problem(http.StatusForbidden, "scope_missing")

	other.Get("/v1/webhooks").Expect(http.StatusOK)
	for _, answer := range rig.Together(8, func(int) rig.Answer { return pr.Operator.With("Postrider-Workspace", ws.ID).Get("/v1/webhooks") }) {
		answer.Expect(http.StatusOK)
	}
}

func TestNothingIsLeftOfARemovedSubscriptionInTheEnd(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws, rx := pr.Workspace(), pr.Receiver()
	hook := ws.Subscribe(rx.URL)
	ws.PublishMany(*drained)
	for sent := 0; sent < *drained; sent += 1000 { // one wait would run out of patience
		rx.Await(sent + 1)
	}
	ws.AwaitTotals(rig.JSON{"delivered": *drained})
	ws.Delete(hook.Path).Expect(http.StatusOK)

	pr.EachRedis(func(ctx context.Context, master *redis.Client) error {
		keys, err := master.Keys(ctx, "*").Result()
		for _, key := range keys {
			if master.TTL(ctx, key).Val() == redis.KeepTTL {
				return fmt.Errorf("%s is still in Redis", key)
			}
		}
		return err
	})
	awaitEmpty := func(service string, tables ...string) {
		db := openDatabase(t, pr, service)
		for _, table := range tables {
			rig.Await(t, func() error {
				var rows int
				require.NoError(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM "+service+"."+table).Scan(&rows))
				if rows > 0 {
					return fmt.Errorf("%s.%s has %d rows", service, table, rows)
				}
				return nil
			})
		}
	}
	awaitEmpty(stack.Dispatcher, "health", "queue", "claims")

	pr.AdvancePastRetention(46 * 24 * time.Hour)
	pr.Restart(stack.Subscriptions, nil) // it prunes at its start, and then only once a minute
	awaitEmpty(stack.Subscriptions, "subscriptions", "outbox")
	awaitEmpty(stack.Matcher, "events", "outbox")
	awaitEmpty(stack.Dispatcher, "deliveries", "events", "outbox")
	awaitEmpty(stack.Audit, "counts")
}
