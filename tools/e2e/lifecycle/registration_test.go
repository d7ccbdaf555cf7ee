package lifecycle_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestManagingSubscriptionsNeedsTheWriteScopeAndTheEntitlement(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c := newCustomer(pr, "hintadata")
	refused := func(ws *rig.Workspace, code string) {
		ws.TrySubscribe(c.rx.URL).Problem(403, code)
		ws.Patch(c.hook.Path, rig.JSON{"description": "theirs"}).Problem(403, code)
		ws.Post(c.hook.Path+"/secret-rotation", rig.JSON{}).Problem(403, code)
		rig.Has(t, ws.Get("/v1/webhooks").Expect(http.StatusOK), rig.JSON{"webhooks.#.description": []any{nil}})
	}
	refused(c.WithNewKey(rig.JSON{"scopes": []string{"webhooks:read"}}), "scope_missing")
	pr.Operator.Patch("/v1/admin/workspaces/"+c.ID, rig.JSON{"plan": "free"}).Expect(http.StatusOK)
	refused(c.Workspace, "entitlement_missing")
}

func TestOnlyPublicHTTPSOnPort443IsAccepted(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, public, private := pr.Workspace(rig.JSON{"profile": "hintadata"}), rig.Unique("public")+".example.com", rig.Unique("private")+".example.com"
	pr.Network.Resolve(public, rig.PublicAddress)
	pr.Network.Resolve(private, "10.0.0.8")
	accepted := "https://" + public + "/events"
	hook := ws.Subscribe(accepted)

	for _, url := range []string{"http://" + public, "https://" + public + ":8443", "https://" + private} {
		ws.TrySubscribe(url).Problem(422, "destination_denied")
		ws.Patch(hook.Path, rig.JSON{"url": url}).Problem(422, "destination_denied")
	}
	rig.Has(t, ws.Get("/v1/webhooks").Expect(http.StatusOK), rig.JSON{"webhooks.#.url": []string{accepted}})
}

func TestAnEventIsQueuedForEveryEnabledMatchAndNotForLaterSubscriptions(t *testing.T) {
	t.Parallel()
	c := shared(t, "hintadata")
	second := c.Subscribe(c.rx.URL, rig.JSON{"events": []string{"order.*"}})
	c.Subscribe(c.rx.URL, rig.JSON{"events": []string{"parcel.sold"}})
	c.Patch(c.Subscribe(c.rx.URL).Path, rig.JSON{"enabled": false}).Expect(http.StatusOK)
	earlier := c.Publish(`{}`)

	c.Subscribe(c.rx.URL)
	c.Publish(`{}`)
	c.AwaitTotals(rig.JSON{"delivered": 5})
	assert.ElementsMatch(t, []string{c.hook.ID, second.ID}, rig.Column(c.Deliveries("event_id="+earlier), "subscription_id"))
}

func TestRequestsWithOneKeyHaveOneEffectAndOneAnswer(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick-hintadata", rig.Status(400))
	failed, keyed := c.fail(), c.withKey("uncertain")
	once := func(status int, call func() rig.Answer) {
		answers := append(rig.Together(5, func(int) rig.Answer { return call() }), call())
		for _, answer := range answers {
			assert.JSONEq(t, answers[0].Body, answer.Expect(status).Raw)
		}
	}
	once(http.StatusCreated, func() rig.Answer { return keyed.TrySubscribe(c.rx.URL) })
	once(http.StatusAccepted, func() rig.Answer { return keyed.retry(failed) })
	once(http.StatusAccepted, keyed.sendTest)
	rotation := c.prepare()
	once(http.StatusOK, func() rig.Answer { return keyed.activate(rotation) })

	c.Await("/v1/webhook-deliveries", rig.JSON{"deliveries.#.status": []string{"failed", "failed"}, "deliveries.#.attempts": []int{1, 2}})
	assert.Len(t, c.List("/v1/webhooks", "webhooks"), 2)
}

func TestAKeyReusedForAnotherRequestIsAConflictAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick").withKey("reused")
	c.Subscribe(c.rx.URL)
	c.TrySubscribe(c.rx.URL+"/other").Problem(409, "idempotency_conflict")
	assert.Len(t, c.List("/v1/webhooks", "webhooks"), 2)

	c = shared(t, "quick")
	event := c.postpone()
	c.withKey("reused").recovered(nil)
	c.withKey("reused").tryRecover(rig.JSON{"statuses": []string{"pending"}}).Problem(409, "idempotency_conflict")
	c.AwaitDelivery(event, "pending", rig.JSON{"attempts": 1, "waiting_for": "retry"})
}

func TestDataThatBreaksItsTypesSchemaIsRefusedAndNeverSent(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, typed := newCustomer(pr, "quick"), rig.JSON{"type": rig.Unique("invoice")}
	c.change(rig.JSON{"events": []string{"*"}})
	schema := rig.JSON{"type": "object", "required": []string{"total"}}
	pr.Operator.Do(http.MethodPut, "/v1/admin/event-types/"+typed["type"].(string), rig.JSON{"description": "An invoice", "schema": schema}).Expect(http.StatusOK)
	assert.Contains(t, rig.Column(c.List("/v1/event-types", "event_types"), "name"), typed["type"])

	c.TryPublish(`{}`, typed).Problem(422, "schema_violation", "total")
	c.AwaitDelivery(c.Publish(`{"total":1}`, typed), "delivered")
	assert.Len(t, c.Deliveries(""), 1)
}

func TestTheAuditTrailNamesEachChangeAndItsActorButNoCredential(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick")
	colleague := c.WithNewKey(rig.JSON{})
	colleague.Patch(c.hook.Path, rig.JSON{"description": "ours"}).Expect(http.StatusOK)
	c.sendTest().Expect(http.StatusAccepted)
	c.Delete(c.hook.Path).Expect(http.StatusOK)

	entries := `entries.#(target=="` + c.hook.ID + `")#`
	trail := c.Await("/v1/webhook-audit", rig.JSON{entries + "|#": 4})
	actors := map[string]string{}
	for _, entry := range trail.Get(entries).Array() {
		actors[entry.Get("action").String()] = entry.Get("actor").String()
	}
	assert.Len(t, actors, 4)
	assert.Equal(t, actors["webhook.created"], actors["webhook.tested"])
	assert.NotEqual(t, actors["webhook.created"], actors["webhook.updated"])
	for _, credential := range []string{c.Key(), colleague.Key(), c.hook.Secret} {
		assert.NotContains(t, trail.Raw, credential)
	}
}

func TestTheAuditTrailAnswersWithItsLatestHundredEntries(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick")
	for range 100 {
		c.change(rig.JSON{"description": rig.Unique("note")})
	}
	latest := c.Subscribe(c.rx.URL)
	page := c.Await("/v1/webhook-audit", rig.JSON{"entries.#": 100, "entries.0.target": latest.ID})
	assert.NotEmpty(t, page.Get("next_offset").String())
}
