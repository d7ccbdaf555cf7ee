package lifecycle_test

import (
	"net/http"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	stripe "github.com/stripe/stripe-go/v72/webhook"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const day = 24 * time.Hour

// customer is a workspace with one subscription and the receiver behind it.
type customer struct {
	*rig.Workspace
	hook rig.Webhook
	rx   *rig.Receiver
}

func newCustomer(pr *rig.Rig, profile string, script ...rig.Reply) customer {
	ws, rx := pr.Workspace(rig.JSON{"profile": profile}), pr.Receiver(script...)
	return customer{Workspace: ws, hook: ws.Subscribe(rx.URL), rx: rx}
}

func (c customer) change(fields rig.JSON) gjson.Result {
	return c.Patch(c.hook.Path, fields).Expect(http.StatusOK)
}

func (c customer) health() gjson.Result { return c.Get(c.hook.Path + "/health").Expect(http.StatusOK) }

// reread returns a delivery as it stands now.
func (c customer) reread(delivery gjson.Result) gjson.Result {
	return c.Get(pathOf(delivery)).Expect(http.StatusOK)
}

func (c customer) retry(delivery gjson.Result) rig.Answer {
	return c.Post(pathOf(delivery)+"/retry", rig.JSON{})
}

func (c customer) sendTest() rig.Answer {
	return c.Post(c.hook.Path+"/test", rig.JSON{"confirm": true})
}

// deliver publishes an event, waits for its success, and returns the receiver's latest request.
func (c customer) deliver() rig.Request {
	c.AwaitDelivery(c.Publish(`{}`), "delivered")
	requests := c.rx.Requests()
	return requests[len(requests)-1]
}

// fail publishes an event, and returns its delivery once that has failed for good.
func (c customer) fail() gjson.Result { return c.AwaitDelivery(c.Publish(`{}`), "failed") }

// postpone leaves a delivery waiting an hour for its second attempt, and the receiver healthy.
func (c customer) postpone() (eventID string) {
	c.rx.Script(rig.Status(503).With("Retry-After", "3600"), rig.Status(200))
	eventID = c.Publish(`{"postponed":true}`)
	c.AwaitDelivery(eventID, "pending", rig.JSON{"attempts": 1})
	return eventID
}

// withKey returns the same customer, sending an Idempotency-Key.
func (c customer) withKey(key string) customer {
	ws := *c.Workspace
	ws.Client = ws.With("Idempotency-Key", key)
	c.Workspace = &ws
	return c
}

func pathOf(delivery gjson.Result) string {
	return "/v1/webhook-deliveries/" + delivery.Get("id").String()
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

func advanceTo(pr *rig.PrivateRig, at time.Time) { pr.Clock.Advance(max(0, at.Sub(pr.Clock.Now()))) }

// verifyHintadata checks a signature with stripe-go, whose scheme is the same.
func verifyHintadata(request rig.Request, secret string) error {
	return stripe.ValidatePayload([]byte(request.Body), request.Header.Get("X-Webhook-Signature"), secret)
}

// verifyAtAnyAge checks a Standard Webhooks signature that was made under a moved clock.
func verifyAtAnyAge(request rig.Request, secret string) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.VerifyIgnoringTimestamp([]byte(request.Body), request.Header)
}

func shared(t *testing.T, profile string, script ...rig.Reply) customer {
	t.Helper()
	return newCustomer(rig.Shared(t), profile, script...)
}
