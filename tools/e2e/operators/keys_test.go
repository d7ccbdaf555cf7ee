package operators_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestSupportRetriesUnderItsNameAndChangesNothingEvenByALink(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(rig.JSON{"profile": "single-attempt"}), pr.Receiver(rig.Status(500))
	hook := ws.Subscribe(rx.URL)
	support := newStaff(pr, rig.JSON{"role": "support", "name": "help desk"})
	session := signIn(t, pr, support.Client)
	for _, c := range []struct {
		caller rig.Client
		entry  rig.JSON
	}{
		{support.in(ws), rig.JSON{"entries.0.actor_name": "help desk", "entries.0.via": nil}},
		{session.With("Postrider-Workspace", ws.ID), rig.JSON{"entries.0.actor_name": "help desk"}},
		{visit(t, pr, support.Client, ws, rig.JSON{"actor": "a guest"}), rig.JSON{"entries.0.actor_name": "a guest", "entries.0.via_name": "help desk"}},
		{visit(t, pr, session, ws, rig.JSON{}), rig.JSON{"entries.0.via_name": "help desk"}},
	} {
		delivery := ws.AwaitDelivery(ws.Publish(`{}`), "failed").Get("id").Str
		c.caller.Post("/v1/webhook-deliveries/"+delivery+"/retry", "").Expect(http.StatusAccepted)
		ws.Await("/v1/webhook-audit?target="+delivery, c.entry)
		rig.Has(t, c.caller.Get("/v1/account").Expect(http.StatusOK), rig.JSON{"may_retry": true, "scopes.#": 2})

		c.caller.Patch(hook.Path, rig.JSON{"url": rx.URL + "/mine"}).Problem(http.StatusForbidden, "scope_missing")
		c.caller.Post(hook.Path+"/secret-rotation", "").Problem(http.StatusForbidden, "scope_missing")
		c.caller.Post(hook.Path+"/pull", "").Problem(http.StatusForbidden, "scope_missing")
	}
	visit(t, pr, support.Client, ws, rig.JSON{"read_only": true}).Post(hook.Path+"/test", rig.JSON{"confirm": true}).Problem(http.StatusForbidden, "scope_missing")
	support.Post("/v1/admin/keys", rig.JSON{"role": "admin"}).Problem(http.StatusForbidden, "scope_missing", "role admin", "has support")
}

func TestAnOperatorIsNeverAnsweredWithAnothersLink(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, key := pr.Workspace(), rig.Unique("once")
	admins := makeLink(pr.Operator.With("Idempotency-Key", key), ws, rig.JSON{})
	support := newStaff(pr, rig.JSON{"role": "support"}).With("Idempotency-Key", key)
	supports := makeLink(support, ws, rig.JSON{})
	assert.NotEqual(t, admins.GetToken(), supports.GetToken())
	assert.Equal(t, supports.GetToken(), makeLink(support, ws, rig.JSON{}).GetToken())
	colleague := newStaff(pr, rig.JSON{"role": "support"}).With("Idempotency-Key", key)
	assert.NotEqual(t, supports.GetToken(), makeLink(colleague, ws, rig.JSON{}).GetToken())
}

func TestTheTrailsActorLeadsToAKeyThatHasNoName(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	key := pr.Operator.Post("/v1/admin/keys", rig.JSON{"role": "admin", "expires_at": "9999-12-31T23:59:59.9999999Z"}).Expect(http.StatusCreated)
	assert.Equal(t, 9999, key.Get("expires_at").Time().Year())
	actor, parcel := key.Get("actor").Str, "06:037:"+rig.Unique("p")
	pr.Operator.WithKey(key.Get("key").Str).Post("/v1/admin/parcels", rig.JSON{"canonical_ids": []string{parcel}}).Expect(http.StatusOK)

	pr.Operator.Await("/v1/admin/audit?target=parcels", rig.JSON{"entries.0.action": "parcels.added", "entries.0.actor": actor})
	pr.Operator.Await("/v1/admin/audit?target="+key.Get("id").Str, rig.JSON{`entries.0.changes.#(field=="actor").to`: actor})
}

func TestAKeyTakesItsSessionsAndLinksWithIt(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	for _, end := range []func(staff){
		func(s staff) {
			pr.Operator.Delete("/v1/admin/keys/" + s.keyID).Expect(http.StatusOK)
			pr.Clock.Advance(5 * time.Second)
		},
		func(staff) { pr.Clock.Advance(5 * time.Minute) },
	} {
		admin := newStaff(pr.Rig, rig.JSON{"role": "admin", "expires_at": pr.Clock.Now().Add(5 * time.Minute)})
		callers := []rig.Client{admin.in(ws), signIn(t, pr.Rig, admin.Client).With("Postrider-Workspace", ws.ID), visit(t, pr.Rig, admin.Client, ws, rig.JSON{})}
		unused := makeLink(admin.Client, ws, rig.JSON{})
		for _, caller := range callers {
			caller.Get("/v1/webhook-deliveries").Expect(http.StatusOK)
		}
		end(admin)
		for _, caller := range callers {
			caller.Get("/v1/webhook-deliveries").Problem(http.StatusUnauthorized, "unauthenticated")
		}
		_, err := sessions(t, pr.Rig).RedeemPortalLink(t.Context(), unused)
		require.ErrorContains(t, err, "has expired")
	}

	publisher := newStaff(pr.Rig, rig.JSON{"expires_at": pr.Clock.Now().Add(time.Hour)})
	rig.Has(t, pr.Operator.Get("/v1/admin/keys?operator=true").Expect(http.StatusOK), rig.JSON{"keys.#": 2, "keys.0.role": "publisher", "keys.0.last_used_at": nil})
	for range 2 {
		pr.Clock.Advance(10 * time.Minute)
		publisher.Post("/v1/events", ws.Event(`{}`)).Expect(http.StatusAccepted)
		rig.Await(t, func() error {
			if used := pr.Operator.Get("/v1/admin/keys").Expect(http.StatusOK).Get("keys.0.last_used_at").Time(); pr.Clock.Now().Sub(used) > time.Minute {
				return assert.AnError
			}
			return nil
		})
	}
	pr.Operator.Post("/v1/admin/keys", rig.JSON{"expires_at": pr.Clock.Now().Add(-time.Second)}).Problem(http.StatusBadRequest, "invalid_request", "expires_at")
	pr.Operator.Post("/v1/admin/keys", rig.JSON{"role": "root"}).Problem(http.StatusBadRequest, "invalid_request", "role")
}

func TestTheOperatorsTrailNamesWhoActedAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	admin, id := newStaff(pr, rig.JSON{"role": "admin", "name": "platform"}), rig.Unique("ws")
	const secret = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"
	admin.Post("/v1/admin/workspaces", rig.JSON{"id": id, "name": "Acme"}).Expect(http.StatusCreated)
	admin.Patch("/v1/admin/workspaces/"+id, rig.JSON{"name": "Acme Ltd"}).Expect(http.StatusOK)
	key := admin.Post("/v1/admin/workspaces/"+id+"/keys", "").Expect(http.StatusCreated)
	admin.Delete("/v1/admin/keys/" + key.Get("id").Str).Expect(http.StatusOK)
	link := makeLink(admin.Client, &rig.Workspace{ID: id}, rig.JSON{})
	admin.Post("/v1/admin/subscriptions/import", rig.JSON{"subscriptions": []rig.JSON{
		{"workspace_id": id, "url": pr.Receiver().URL, "events": []string{"*"}, "secret": secret},
	}}).Expect(http.StatusOK)
	admin.Post("/v1/admin/export", rig.JSON{"workspace_id": id, "secrets": true}).Expect(http.StatusOK)

	viewer := newStaff(pr, rig.JSON{"role": "viewer"})
	trail := viewer.Await("/v1/admin/audit?workspace_id="+id, rig.JSON{"entries.#": 7, "entries.0.changes.0.field": "secrets", "entries.0.changes.0.to": true})
	entries := viewer.List("/v1/admin/audit?limit=2&workspace_id="+id, "entries")
	assert.Equal(t, []string{
		"export.created", "subscriptions.imported", "portal_link.created", "key.revoked", "key.created", "workspace.updated", "workspace.created",
	}, rig.Column(entries, "action"))
	for _, entry := range entries {
		rig.Has(t, entry, rig.JSON{"actor_name": "platform", "workspace_id": id})
	}
	for _, hidden := range []string{secret, key.Get("key").Str, link.GetToken()} {
		assert.NotContains(t, trail.Raw, hidden)
	}
	viewer.Await("/v1/admin/audit?target="+admin.keyID, rig.JSON{"entries.0.actor": "operator", "entries.0.target_name": "platform", "entries.0.changes.0.to": "admin"})
}
