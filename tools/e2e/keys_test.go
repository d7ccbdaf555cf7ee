package e2e_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestEachKindOfKeyOpensOnlyItsOwnRoutes(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(), pr.Receiver()
	scoped := func(scope string) rig.Client { return ws.WithNewKey(rig.JSON{"scopes": []string{scope}}).Client }
	callers := map[string]rig.Client{
		"operator":   pr.Operator.With("Postrider-Workspace", ws.ID),
		"publisher":  pr.Publisher(),
		"full":       ws.Client,
		"writer":     scoped("webhooks:write"),
		"reader":     scoped("webhooks:read"),
		"watchlists": scoped("watchlists:write"),
	}
	readers := []string{"operator", "full", "writer", "reader"}

	for _, route := range []struct {
		method, path string
		body         any
		status       int
		admits       []string
	}{
		{"GET", "/v1/admin/workspaces", "", 200, []string{"operator"}},
		{"POST", "/v1/admin/workspaces/" + ws.ID + "/keys", "{}", 201, []string{"operator"}},
		{"POST", "/v1/events", ws.Event(`{}`), 202, []string{"operator", "publisher"}},
		{"POST", "/v1/events/batch", rig.Batch(ws.Event(`{}`)), 202, []string{"operator", "publisher"}},
		{"POST", "/v1/webhooks", rig.JSON{"url": rx.URL, "events": []string{"a"}}, 201, []string{"operator", "full", "writer"}},
		{"GET", "/v1/webhooks", "", 200, readers},
		{"GET", "/v1/webhook-deliveries", "", 200, readers},
		{"GET", "/v1/webhook-metrics", "", 200, readers},
		{"GET", "/v1/webhook-audit", "", 200, readers},
	} {
		for name, caller := range callers {
			if answer := caller.Do(route.method, route.path, route.body); slices.Contains(route.admits, name) {
				answer.Expect(route.status)
			} else {
				answer.Problem(http.StatusForbidden, "scope_missing")
			}
		}
		for _, authorization := range []string{"", "Bearer unheard-of", "Basic " + ws.Key()} {
			ws.With("Authorization", authorization).Do(route.method, route.path, route.body).Problem(http.StatusUnauthorized, "unauthenticated")
		}
	}
}

func TestTheOperatorMustNameTheWorkspaceToActIn(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	pr.Operator.Get("/v1/webhooks").Problem(http.StatusBadRequest, "invalid_request", "Postrider-Workspace")
	pr.Operator.With("Postrider-Workspace", "nobody").Get("/v1/webhooks").Problem(http.StatusNotFound, "not_found", "nobody")
}

func TestAnotherWorkspaceAndTheOtherModeSeeNothing(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	hook := ws.Subscribe(pr.Receiver().URL)
	delivery := ws.AwaitDelivery(ws.Publish(`{}`), "delivered").Get("id").String()
	ws.AwaitTotals(rig.JSON{"delivered": 1})
	ws.Await("/v1/webhook-audit", rig.JSON{`entries.#(action=="webhook.created").target`: hook.ID})

	neighbour := pr.Workspace()
	for _, outsider := range []*rig.Workspace{neighbour, ws.WithNewKey(rig.JSON{"mode": "test"})} {
		outsider.Get(hook.Path).Problem(http.StatusNotFound, "not_found")
		outsider.Get("/v1/webhook-deliveries/"+delivery).Problem(http.StatusNotFound, "not_found")
		assert.Empty(t, outsider.List("/v1/webhooks", "webhooks"))
		assert.Empty(t, outsider.Deliveries("subscription_id="+hook.ID))
		assert.NotContains(t, rig.Column(outsider.List("/v1/webhook-audit", "entries"), "target"), hook.ID)
		rig.Has(t, outsider.Get("/v1/webhook-metrics").Expect(http.StatusOK), rig.JSON{"total": 0})
	}
	neighbour.With("Postrider-Workspace", ws.ID).Get(hook.Path).Problem(http.StatusNotFound, "not_found")
}

func TestATestModeSubscriptionMatchesNothing(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	hook := ws.WithNewKey(rig.JSON{"mode": "test"}).Subscribe(pr.Receiver().URL)

	rig.Has(t, ws.TryPublish(`{}`).Expect(http.StatusAccepted), rig.JSON{"matched": 0})
	ws.Get(hook.Path).Problem(http.StatusNotFound, "not_found")
}

func TestARevokedKeyStopsInEveryServiceWithinFiveSeconds(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	workspaceKey := pr.Operator.Post("/v1/admin/workspaces/"+ws.ID+"/keys", "{}").Expect(http.StatusCreated)
	publisherKey := pr.Operator.Post("/v1/admin/keys", "{}").Expect(http.StatusCreated)
	customer, publisher := ws.WithKey(workspaceKey.Get("key").String()), ws.WithKey(publisherKey.Get("key").String())
	callEveryService := func() []rig.Answer {
		return []rig.Answer{
			customer.Get("/v1/webhooks"), publisher.Post("/v1/events", ws.Event(`{}`)),
			customer.Get("/v1/webhook-deliveries"), customer.Get("/v1/webhook-metrics"),
		}
	}
	for _, answer := range callEveryService() {
		assert.Contains(t, []int{http.StatusOK, http.StatusAccepted}, answer.Status, answer)
	}

	pr.Operator.Delete("/v1/admin/keys/" + workspaceKey.Get("id").String()).Expect(http.StatusOK)
	pr.Operator.Delete("/v1/admin/keys/" + publisherKey.Get("id").String()).Expect(http.StatusOK)
	pr.Clock.Advance(5 * time.Second)
	for _, answer := range callEveryService() {
		answer.Problem(http.StatusUnauthorized, "unauthenticated")
	}
	ws.Get("/v1/webhooks").Expect(http.StatusOK)
}

func TestKeysSecretsAndHeaderValuesAreNeverShownAgain(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	hook := ws.Subscribe(pr.Receiver().URL, rig.JSON{"headers": rig.JSON{"Authorization": "Bearer hunter2"}})
	ws.AwaitDelivery(ws.Publish(`{}`), "delivered")
	ws.Await("/v1/webhook-audit", rig.JSON{`entries.#(action=="webhook.created").target`: hook.ID})

	for _, answer := range []rig.Answer{
		ws.Get(hook.Path), ws.Get("/v1/webhooks"), ws.Get("/v1/webhook-deliveries"), ws.Get("/v1/webhook-audit"),
		pr.Operator.Get("/v1/admin/keys?workspace_id=" + ws.ID),
	} {
		for _, secret := range []string{hook.Secret, ws.Key(), "hunter2"} {
			assert.NotContains(t, answer.Expect(http.StatusOK).Raw, secret)
		}
	}
}
