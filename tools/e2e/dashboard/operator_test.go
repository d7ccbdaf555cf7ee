package dashboard_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestOnlyTheOperatorEditsMetadata(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace(rig.JSON{"metadata": rig.JSON{"old": "a&b"}})
	operator, customer := newVisitor(t, pr, ws), enter(t, pr, ws)
	operator.signIn(pr.Operator.Key())
	operator.get("/metadata").shows(http.StatusOK, `"old": "a&b"`)
	operator.post("/metadata", url.Values{"metadata": {`{"n": 1}`}}).shows(http.StatusBadRequest, "values are strings", `{"n": 1}`)
	operator.post("/metadata", url.Values{"metadata": {`{"domain": "shop.example"}`}}).shows(http.StatusOK, "saved")

	assert.NotContains(t, customer.get("/endpoints").HTML, "/metadata")
	customer.get("/metadata").shows(http.StatusForbidden)
	customer.post("/metadata", nil).shows(http.StatusForbidden)
	assert.JSONEq(t, `{"domain": "shop.example"}`, pr.Operator.Get("/v1/admin/workspaces/"+ws.ID).Expect(http.StatusOK).Get("metadata").Raw)
}

func TestOnlyTheOperatorManagesSigningKeys(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	operator, customer := newVisitor(t, pr.Rig, ws), enter(t, pr.Rig, ws)
	operator.signIn(pr.Operator.Key()).shows(http.StatusOK, "Signing keys")
	page, seed := operator.root+"/signing-keys", strings.Repeat("5e", 32)
	operator.get(page).shows(http.StatusOK, "No signing keys")

	refused := operator.post(page, url.Values{"kind": {"ed25519"}, "private_key": {seed}, "delay": {"soon"}})
	assert.NotContains(t, refused.shows(http.StatusBadRequest, "a duration", "Paste it once more").HTML, seed)
	operator.post(page, url.Values{"kind": {"ed25519"}, "private_key": {seed}, "kid": {"old:1"}}).shows(http.StatusOK, "old:1", "BEGIN PUBLIC KEY")
	operator.post(page, url.Values{"kind": {"ed25519"}}).shows(http.StatusOK, "current", "previous")

	customer.get(page).shows(http.StatusForbidden)
	customer.post(page+"/old:1/delete", nil).shows(http.StatusForbidden)
	assert.NotContains(t, operator.post(page+"/old:1/delete", nil).shows(http.StatusOK, "The key is deleted").HTML, "old:1")
}

func TestAnExportIsOneFileThatHasSecretsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	hook, admin := ws.Subscribe(pr.Receiver().URL), newVisitor(t, pr, ws)
	unused := rig.JSON{"workspace_id": ws.ID, "url": "https://example.com/", "events": []string{"none"}, "unsigned": true}
	pr.Operator.Post("/v1/admin/subscriptions/import", rig.JSON{"subscriptions": slices.Repeat([]rig.JSON{unused}, 1000)}).Expect(http.StatusOK)
	admin.signIn(pr.Operator.Key())
	page := admin.root + "/export"

	plain := admin.post(page, url.Values{"workspace_id": {ws.ID}})
	require.True(t, gjson.Valid(plain.HTML), plain.HTML)
	rig.Has(t, gjson.Parse(plain.HTML), rig.JSON{"subscriptions.#": 1001, "workspaces.#.id": []string{ws.ID}})
	assert.Regexp(t, `^attachment; filename="postrider-export-[\d-]+\.json"$`, plain.Header.Get("Content-Disposition"))
	assert.NotContains(t, plain.HTML, hook.Secret)

	whole := admin.post(page, url.Values{"workspace_id": {ws.ID}, "secrets": {"on"}})
	assert.Equal(t, hook.Secret, gjson.Get(whole.HTML, "subscriptions.0.secret").Str)
	assert.Equal(t, "no-store", whole.Header.Get("Cache-Control"))
	refused := admin.post(page, url.Values{"workspace_id": {"nobody"}}).shows(http.StatusNotFound, "nobody", "Download")
	assert.Empty(t, refused.Header.Get("Content-Disposition"))
}

func TestTheOperatorsPagesFitAPhone(t *testing.T) {
	t.Parallel()
	pr, b := rig.Private(t, rig.Settings{}), openBrowser(t)
	ws := pr.Workspace(rig.JSON{"metadata": rig.JSON{"note": markup}})
	for _, delay := range []string{"0s", "0s", "1h"} {
		pr.Operator.Post("/v1/admin/signing-keys", rig.JSON{"kind": "ecdsa", "delay": delay}).Expect(http.StatusCreated)
	}
	b.open(pr.Stack().URL + "/dashboard")
	b.fill("key", namedKey(pr.Rig, "admin", "On call "+markup))
	b.follow("Sign in")
	b.follow("Keys")
	b.fill("name", markup)
	b.follow("Create the key")
	b.inspect("new-key")
	b.follow("I have copied it")
	b.inspect("keys")
	portalLink(pr.Rig, ws, rig.JSON{"actor": markup})
	pr.Operator.Await("/v1/admin/audit", rig.JSON{"entries.0.action": "portal_link.created"})
	b.follow("Audit trail")
	b.inspect("operator-audit")
	b.follow("Export")
	b.inspect("export")
	b.follow("Erase")
	b.inspect("erase-broadcasts")
	b.follow("Signing keys")
	b.inspect("signing-keys")
	b.open(pr.Stack().URL + "/dashboard/w/" + ws.ID + "/metadata")
	b.inspect("metadata")
}
