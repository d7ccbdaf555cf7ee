package lifecycle_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	stripe "github.com/stripe/stripe-go/v72/webhook"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func (c customer) prepare() gjson.Result {
	return c.Post(c.hook.Path+"/secret-rotation", rig.JSON{}).Expect(http.StatusCreated)
}

func (c customer) activate(rotation gjson.Result) rig.Answer {
	return c.Post(c.hook.Path+"/secret-rotation/activate", rig.JSON{"rotation_id": rotation.Get("rotation_id").String(), "confirm": true})
}

func (c customer) discard(rotation gjson.Result) rig.Answer {
	return c.Post(c.hook.Path+"/secret-rotation/cancel", rig.JSON{"rotation_id": rotation.Get("rotation_id").String()})
}

func TestAPreparedSecretSignsNothingUntilActivationSwitchesToItAlone(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata")
	rotation := c.prepare()
	next := rotation.Get("secret").String()
	assert.Regexp(t, `^wr_`, rotation.Get("rotation_id").String())

	before := c.deliver()
	assert.NoError(t, verifyHintadata(before, c.hook.Secret))
	assert.Error(t, verifyHintadata(before, next))

	c.activate(rotation).Expect(http.StatusOK)
	after := c.deliver()
	assert.NoError(t, verifyHintadata(after, next))
	assert.Error(t, verifyHintadata(after, c.hook.Secret))
}

func TestARequestInFlightAtActivationStillSucceedsUnderTheOldSecret(t *testing.T) {
	t.Parallel()
	gate, open := rig.Gate()
	c := shared(t, "patient", gate)
	event := c.Publish(`{}`)
	request := c.rx.Await(1)[0]
	c.activate(c.prepare()).Expect(http.StatusOK)
	open()
	c.AwaitDelivery(event, "delivered", rig.JSON{"attempts": 1})
	assert.NoError(t, request.Verify(c.hook.Secret))
}

func TestARotationStepInTheWrongStateIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata")
	discarded := c.prepare()
	c.Post(c.hook.Path+"/secret-rotation", rig.JSON{}).Problem(409, "conflict")
	c.Post(c.hook.Path+"/secret-rotation/activate", rig.JSON{"rotation_id": discarded.Get("rotation_id").String()}).Problem(400, "invalid_request", "confirm")
	c.discard(discarded).Expect(http.StatusOK)
	c.activate(discarded).Problem(409, "conflict")

	activated := c.prepare()
	c.activate(discarded).Problem(409, "conflict")
	assert.NoError(t, verifyHintadata(c.deliver(), c.hook.Secret))

	c.activate(activated).Expect(http.StatusOK)
	c.discard(activated).Problem(409, "conflict")
	assert.NoError(t, verifyHintadata(c.deliver(), activated.Get("secret").String()))
}

func TestOnlyCreationAndPreparationRevealASecret(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata")
	first := c.prepare()
	answers := []rig.Answer{c.Get("/v1/webhooks"), c.Get(c.hook.Path), c.discard(first)}
	second := c.prepare()
	answers = append(answers, c.activate(second), c.Get("/v1/webhooks"), c.Patch(c.hook.Path, rig.JSON{"description": "ours"}))
	for _, answer := range answers {
		answer.Expect(http.StatusOK)
		for _, secret := range []string{c.hook.Secret, first.Get("secret").String(), second.Get("secret").String()} {
			assert.NotContains(t, answer.Body, secret)
		}
	}
}

func TestASecretCannotBeReplacedInOneStep(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata")
	c.Post(c.hook.Path+"/rotate-secret", rig.JSON{}).Problem(404, "not_found")
	c.Patch(c.hook.Path, rig.JSON{"secret": "whsec_mine"}).Problem(400, "invalid_request", "secret")
	assert.NoError(t, verifyHintadata(c.deliver(), c.hook.Secret))
}

func TestAsADayPasses(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})

	// First, while the clock is near enough to the real time for the verifier.
	pr.Run("both secrets sign under the standard profile, and then only the new one", func(t *testing.T, pr *rig.PrivateRig) {
		c := newCustomer(pr.Rig, "standard")
		rotation := c.prepare()
		next := rotation.Get("secret").String()
		c.activate(rotation).Expect(http.StatusOK)
		request := c.deliver()
		assert.NoError(t, request.Verify(c.hook.Secret))
		assert.NoError(t, request.Verify(next))

		pr.Clock.Advance(day - time.Minute)
		assert.Len(t, strings.Fields(c.deliver().Header.Get("webhook-signature")), 2)
		pr.Clock.Advance(time.Minute)
		request = c.deliver()
		assert.NoError(t, verifyAtAnyAge(request, next))
		assert.Error(t, verifyAtAnyAge(request, c.hook.Secret))
	})

	pr.Run("a signature bears the time of its attempt, by which a receiver judges its age", func(t *testing.T, pr *rig.PrivateRig) {
		c := newCustomer(pr.Rig, "hintadata")
		before := pr.Clock.Now().Unix()
		header := c.deliver().Header.Get("X-Webhook-Signature")
		seconds, _, _ := strings.Cut(strings.TrimPrefix(header, "t="), ",")
		assert.GreaterOrEqual(t, gjson.Parse(seconds).Int(), before)
		assert.LessOrEqual(t, gjson.Parse(seconds).Int(), pr.Clock.Now().Unix())
	})

	pr.Run("a preparation expires, which leaves the old secret and room for another", func(t *testing.T, pr *rig.PrivateRig) {
		prompt, late := newCustomer(pr.Rig, "hintadata"), newCustomer(pr.Rig, "hintadata")
		inTime, expired := prompt.prepare(), late.prepare()
		assert.WithinDuration(t, pr.Clock.Now().Add(day), expired.Get("expires_at").Time(), time.Minute)

		pr.Clock.Advance(day - time.Minute)
		prompt.activate(inTime).Expect(http.StatusOK)
		pr.Clock.Advance(time.Minute)
		late.activate(expired).Problem(409, "conflict")

		request := late.deliver()
		assert.NoError(t, stripe.ValidatePayloadIgnoringTolerance([]byte(request.Body), request.Header.Get("X-Webhook-Signature"), late.hook.Secret))
		late.activate(late.prepare()).Expect(http.StatusOK)
	})

	pr.Run("creation and preparation repeat their secret for the same key, and then forget it", func(t *testing.T, pr *rig.PrivateRig) {
		c := newCustomer(pr.Rig, "hintadata").withKey("once")
		created, prepared := c.Subscribe(c.rx.URL), c.prepare()

		pr.Clock.Advance(day - time.Minute)
		assert.JSONEq(t, created.Record.Raw, c.Subscribe(c.rx.URL).Record.Raw)
		assert.JSONEq(t, prepared.Raw, c.prepare().Raw)
		pr.Clock.Advance(time.Minute)
		assert.NotEqual(t, created.Secret, c.Subscribe(c.rx.URL).Secret)
		assert.NotEqual(t, prepared.Get("secret").String(), c.prepare().Get("secret").String())
	})
}
