package lifecycle_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func firstAttempt(delivery gjson.Result, member string) time.Time {
	return delivery.Get("attempt_history.0." + member).Time()
}

func TestAny2xxAcknowledgesAndMost4xxAreFinal(t *testing.T) {
	t.Parallel()
	for status, outcome := range map[int]string{
		200: "delivered", 204: "delivered", 299: "delivered",
		400: "failed", 401: "failed", 404: "failed", 410: "failed", 422: "failed",
		408: "pending", 409: "pending", 425: "pending", 429: "pending", 500: "pending", 503: "pending",
	} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			t.Parallel()
			c := shared(t, "hintadata", rig.Status(status))
			c.AwaitDelivery(c.Publish(`{}`), outcome, rig.JSON{"last_response_status": status})
		})
	}
}

func TestADeniedDestinationIsFinal(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, name := pr.Workspace(rig.JSON{"profile": "hintadata"}), rig.Unique("moved")+".example.com"
	ws.Subscribe("https://" + name + "/events")
	pr.Network.Resolve(name, "10.0.0.7")
	ws.AwaitDelivery(ws.Publish(`{}`), "failed", rig.JSON{"attempts": 1, "last_error_code": "destination_denied"})
	assert.NotContains(t, pr.Network.Dialed(), "10.0.0.7:443")
}

func TestRetryAfterDelaysARetryByAnHourAtMost(t *testing.T) {
	t.Parallel()
	for seconds, wait := range map[string]time.Duration{"600": 10 * time.Minute, "86400": time.Hour} {
		c := shared(t, "hintadata", rig.Status(429).With("Retry-After", seconds))
		delivery := c.AwaitDelivery(c.Publish(`{}`), "pending", rig.JSON{"attempts": 1, "waiting_for": "retry"})
		assert.WithinDuration(t, firstAttempt(delivery, "finished_at").Add(wait), delivery.Get("next_attempt_at").Time(), time.Second)
	}
}

func TestThreeTransientFailuresInARowStartAFiveMinuteCooldown(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata")
	stumble := func() gjson.Result { return c.AwaitDelivery(c.postpone(), "pending") }
	oldest := stumble()
	stumble()
	success := c.AwaitDelivery(c.Publish(`{}`), "delivered")
	stumble()
	stumble()
	rig.Has(t, c.health(), rig.JSON{"consecutive_failures": 2, "cooldown_until": nil})

	third := stumble()
	health := c.health()
	rig.Has(t, health, rig.JSON{"consecutive_failures": 3, "pending": 5, "oldest_pending_at": oldest.Get("created_at").String()})
	assert.WithinDuration(t, firstAttempt(success, "finished_at"), health.Get("last_success_at").Time(), time.Millisecond)
	assert.WithinDuration(t, firstAttempt(third, "finished_at").Add(5*time.Minute), health.Get("cooldown_until").Time(), time.Millisecond)
	c.AwaitDelivery(c.Publish(`{}`), "pending", rig.JSON{"attempts": 0, "waiting_for": "cooldown"})
}

func TestOnePermanentFailureStartsAFifteenMinuteCooldownThatTestsAndReplaysWaitFor(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata", rig.Status(400), rig.Status(200))
	failed := c.fail()
	assert.WithinDuration(t, firstAttempt(failed, "finished_at").Add(15*time.Minute), c.health().Get("cooldown_until").Time(), time.Millisecond)

	c.retry(failed).Expect(http.StatusAccepted)
	test := c.sendTest().Expect(http.StatusAccepted).Get("event_id").String()
	newCustomer(rig.Shared(t), "quick").deliver() // The dispatcher has got to later work.
	c.AwaitDelivery(test, "pending", rig.JSON{"attempts": 0, "waiting_for": "cooldown"})
	rig.Has(t, c.reread(failed), rig.JSON{"attempts": 1, "waiting_for": "cooldown"})
}

func TestResumingOrANewURLEndsACooldownAndOtherChangesDoNot(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata")
	for _, change := range []rig.JSON{{"enabled": true}, {"url": c.rx.URL + "/new"}} {
		c.rx.Script(rig.Status(400), rig.Status(200))
		c.fail()
		c.change(rig.JSON{"description": rig.Unique("note"), "url": c.rx.URL})
		c.AwaitDelivery(c.Publish(`{}`), "pending", rig.JSON{"waiting_for": "cooldown"})

		c.change(change)
		rig.Has(t, c.health(), rig.JSON{"consecutive_failures": 0, "cooldown_until": nil})
		c.deliver()
		c.Await(c.hook.Path+"/health", rig.JSON{"pending": 0})
	}
}

func TestGonePausesTheSubscriptionUntilItIsResumed(t *testing.T) {
	t.Parallel()
	c := shared(t, "standard", rig.Status(http.StatusGone), rig.Status(200))
	c.fail()
	c.Await(c.hook.Path, rig.JSON{"enabled": false, "disabled_reason": "gone"})
	c.Await(c.hook.Path+"/incidents", rig.JSON{"incidents.#.cause": []string{"gone"}})
	rig.Has(t, c.TryPublish(`{}`).Expect(http.StatusAccepted), rig.JSON{"matched": 0})

	rig.Has(t, c.change(rig.JSON{"enabled": true}), rig.JSON{"enabled": true, "disabled_reason": nil})
	c.deliver()
}

func TestThroughAnOutage(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})

	pr.Run("eight attempts are made, with waits that double from thirty seconds", func(t *testing.T, pr *rig.PrivateRig) {
		c := newCustomer(pr.Rig, "hintadata", rig.Status(503))
		event := c.Publish(`{}`)
		for attempts := 1; attempts < 8; attempts++ {
			delivery := c.AwaitDelivery(event, "pending", rig.JSON{"attempts": attempts})
			cooldownUntil := c.health().Get("cooldown_until").Time()
			advanceTo(pr, later(delivery.Get("next_attempt_at").Time(), cooldownUntil))
		}
		history := c.AwaitDelivery(event, "failed", rig.JSON{"attempts": 8, "next_attempt_at": nil}).Get("attempt_history").Array()
		require.Len(t, history, 8)
		var jitter time.Duration
		for i, attempt := range history[:7] {
			wait, due := 30*time.Second<<i, attempt.Get("next_attempt_at").Time()
			waited := due.Sub(attempt.Get("finished_at").Time())
			assert.InEpsilon(t, wait, waited, 0.201, "wait %d", i+1)
			assert.False(t, history[i+1].Get("started_at").Time().Before(due), "attempt %d was early", i+2)
			jitter += (waited - wait).Abs()
		}
		assert.Greater(t, jitter, time.Second)
	})

	pr.Run("five days of failure pause a standard subscription, and never a Hintadata one", func(t *testing.T, pr *rig.PrivateRig) {
		standard, hintadata := newCustomer(pr.Rig, "single-attempt", rig.Status(500)), newCustomer(pr.Rig, "quick-hintadata", rig.Status(400))
		standard.fail()
		hintadata.fail()
		pr.Clock.Advance(5*day - time.Hour)
		standard.fail()
		pr.Clock.Advance(time.Hour)
		hintadata.fail()
		standard.fail() // It matched, so the subscription was still enabled.

		standard.Await(standard.hook.Path, rig.JSON{"enabled": false, "disabled_reason": "failing"})
		rig.Has(t, hintadata.Get(hintadata.hook.Path).Expect(http.StatusOK), rig.JSON{"enabled": true})
	})
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
