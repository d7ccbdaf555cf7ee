package migration_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// verify checks a propraven signature as a customer would, at the given time.
func verify(t *testing.T, request rig.Request, secret string, now time.Time) {
	t.Helper()
	var (
		millis int64
		given  []byte
	)
	_, err := fmt.Sscanf(request.Header.Get("X-PropRaven-Signature")+"\n", "t=%d,v1=%x\n", &millis, &given)
	require.NoError(t, err)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(fmt.Appendf(nil, "%d.%s", millis, request.Body))
	assert.Equal(t, mac.Sum(nil), given)
	assert.WithinDuration(t, now, time.UnixMilli(millis), 5*time.Minute)
}

func TestADeliveryIsOneSignedPostOfTheEnvelopeAndTheData(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, rx := newCustomer(pr), pr.TLSReceiver()
	_, url := pr.Network.Host(rx, rig.PublicAddress)
	hook := c.register(url)
	const occurred = "2026-02-17T09:30:00Z"
	for range 2 {
		c.Publish(sale, rig.JSON{"id": "sale-1", "occurred_at": occurred})
	}

	delivery := c.awaitLatest(hook, rig.JSON{"status": "delivered", "attempts": 1, "event_id": "sale-1", "last_error": nil})
	assert.Equal(t, "2026-02-17 09:30:00", delivery.Get("event_occurred_at").Time().Format(time.DateTime))
	require.Len(t, rx.Requests(), 1)
	request := rx.Requests()[0]
	assert.Equal(t, http.MethodPost, request.Method)
	assert.Equal(t, "application/json", request.Header.Get("Content-Type"))
	rig.Has(t, gjson.Parse(request.Body), rig.JSON{"event_id": "sale-1", "event_type": rig.EventType, "parcel_id": "4310-022-014", "sale_price_usd": 840000})
	assert.Equal(t, delivery.Get("event_occurred_at").Time(), request.Get("occurred_at").Time())
	verify(t, request, hook.Secret, time.Now())
	c.Await(hook.Path, rig.JSON{"deliveries_attempted": 1, "deliveries_succeeded": 1})
	assert.Len(t, c.Deliveries(""), 1)
}

func TestAny2xxAcknowledgesAnyOtherStatusIsRetriedAndNoBodyIsKept(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	for status, outcome := range map[int]string{200: "delivered", 202: "delivered", 299: "delivered", 302: "pending", 400: "pending", 410: "pending"} {
		c := newCustomer(pr)
		hook := c.register(pr.Receiver(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "something private")
		}).URL)
		c.Publish(sale)
		c.awaitLatest(hook, rig.JSON{
			"status": outcome, "attempts": 1, "last_response_status": status, "last_response_body": "[redacted: response body not persisted]",
		})
	}
}

func TestEightAttemptsKeepTheScheduleAndTheDeadLetterCanBeQueuedAgain(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	c, rx := newCustomer(pr.Rig), pr.Receiver(rig.Status(503).With("Retry-After", "600"))
	hook := c.register(rx.URL)
	event := c.Publish(sale)

	for i, wait := range []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour} {
		delivery := c.awaitLatest(hook, rig.JSON{"status": "pending", "attempts": i + 1})
		assert.Equal(t, wait, delivery.Get("next_attempt_at").Time().Sub(delivery.Get("last_attempt_at").Time()).Round(time.Millisecond))
		verify(t, rx.Requests()[i], hook.Secret, pr.Clock.Now())
		pr.Clock.Advance(wait)
	}
	dead := c.awaitLatest(hook, rig.JSON{"status": "dead_lettered", "attempts": 8, "next_attempt_at": nil})
	assert.NotZero(t, dead.Get("dead_lettered_at").Time())

	rx.Script(rig.Status(204))
	rig.Has(t, c.retry(hook, dead).Expect(http.StatusOK), rig.JSON{"id": dead.Get("id").String(), "status": "pending", "attempts": 8})
	c.awaitLatest(hook, rig.JSON{"status": "delivered", "attempts": 9, "dead_lettered_at": nil})
	c.retry(hook, dead).Problem(http.StatusConflict, "not_retryable")
	require.Len(t, rx.Requests(), 9)
	for i, request := range rx.Requests() {
		rig.Has(t, gjson.Parse(request.Body), rig.JSON{"event_id": event, "delivery_attempt": i + 1})
		assert.Equal(t, dead.Get("id").String(), request.Header.Get("X-PropRaven-Delivery-Id"))
		assert.Equal(t, strconv.Itoa(i+1), request.Header.Get("X-PropRaven-Attempt"))
	}
}

func TestAFailureBeforeAnythingIsWrittenIsRetried(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	// The receiver's certificate is for example.com alone.
	misnamed := rig.Unique("hooks") + ".example.net"
	for code, sabotage := range map[string]func(name, url string) string{
		"dns":       func(name, url string) string { pr.Network.Resolve(name); return url },
		"transport": func(name, url string) string { pr.Network.Resolve(name, "127.0.0.2"); return url },
		"tls": func(name, url string) string {
			pr.Network.Resolve(misnamed, rig.PublicAddress)
			return strings.Replace(url, name, misnamed, 1)
		},
	} {
		c, rx := newCustomer(pr), pr.TLSReceiver()
		hook := c.register(sabotage(pr.Network.Host(rx, rig.PublicAddress)))
		c.Publish(sale)
		delivery := c.awaitLatest(hook, rig.JSON{"status": "pending", "attempts": 1, "last_response_status": nil, "last_response_body": nil})
		assert.Contains(t, delivery.Get("last_error").String(), code)
		assert.NotZero(t, delivery.Get("next_attempt_at").Time())

		c.retry(hook, delivery).Expect(http.StatusOK)
		c.awaitLatest(hook, rig.JSON{"status": "pending", "attempts": 2})
		assert.Empty(t, rx.Requests())
	}
}

func TestASendRefusedBeforeDispatchIsADeadLetterThatCanBeQueuedAgain(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, rx := newCustomer(pr), pr.TLSReceiver()
	name, url := pr.Network.Host(rx, rig.PublicAddress)
	hook := c.register(url)
	pr.Network.Resolve(name, "10.0.0.1")
	c.Publish(sale)
	dead := c.awaitLatest(hook, rig.JSON{"status": "dead_lettered"})
	assert.Contains(t, dead.Get("last_error").String(), "destination_denied")

	pr.Network.Resolve(name, rig.PublicAddress)
	c.retry(hook, dead).Expect(http.StatusOK)
	c.awaitLatest(hook, rig.JSON{"status": "delivered"})
}
