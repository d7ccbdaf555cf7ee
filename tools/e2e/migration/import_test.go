package migration_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const importRoute = "/v1/admin/subscriptions/import"

func importAll(pr *rig.Rig, items ...rig.JSON) rig.Answer {
	return pr.Operator.Post(importRoute, rig.JSON{"subscriptions": items})
}

func oldWebhook(workspaceID, url, secret string) rig.JSON {
	return rig.JSON{"workspace_id": workspaceID, "id": rig.Unique("hook"), "url": url, "events": []string{"*"}, "secret": secret}
}

func TestAnAdoptedKeyOpensItsOwnWorkspaceAlone(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, key := newCustomer(pr), rig.Unique("old_live")
	hook := c.register(pr.Receiver().URL)
	c.WithNewKey(rig.JSON{"key": key})
	rig.Has(t, c.WithKey(key).Get(endpoints).Expect(http.StatusOK), rig.JSON{"webhooks.#.id": []string{hook.ID}})
	pr.Operator.Post("/v1/admin/workspaces/"+newCustomer(pr).ID+"/keys", rig.JSON{"key": key}).Problem(http.StatusConflict, "conflict")
}

func TestAllThreeShapesAreImportedWithTheirIDsAndSecrets(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, plain, search, parcel := newCustomer(pr), pr.Receiver(), pr.Receiver(), pr.Receiver()
	earlier := c.Publish(sale)
	items := []rig.JSON{
		oldWebhook(c.ID, strings.Replace(plain.URL, "://", "://ann:pw@", 1), "first secret"),
		{"name": "Big sales", "webhook_url": search.URL, "prefilter": rig.JSON{"sale_price_usd": rig.JSON{"$gt": 1}}, "secret": "second secret"},
		endpointBody(parcel.URL, "parcel_ids", rig.JSON{"parcel_ids": []string{"06:037:4310-022-014"}}),
	}
	items[2]["secret"], items[2]["created_at"] = "third secret", "2024-03-01T09:30:00Z"
	var ids []string
	for _, item := range items {
		id := rig.Unique("old")
		item["workspace_id"], item["id"], ids = c.ID, id, append(ids, id)
	}
	rig.Has(t, importAll(pr, items...).Expect(http.StatusOK), rig.JSON{"ids": ids})

	c.Publish(sale)
	verify(t, plain.Await(1)[0], "first secret", time.Now())
	verify(t, search.Await(1)[0], "second secret", time.Now())
	verify(t, parcel.Await(1)[0], "third secret", time.Now())
	assert.Equal(t, "Basic YW5uOnB3", plain.Requests()[0].Header.Get("Authorization"))
	assert.Equal(t, "06:037:4310-022-014", parcel.Requests()[0].Get("canonical_id").String())
	assert.Empty(t, c.Deliveries("event_id="+earlier))
	rig.Has(t, c.Get("/v1/saved-searches").Expect(http.StatusOK), rig.JSON{"searches.#.id": ids[1:2]})
	record := c.Get(endpoints + "/" + ids[2]).Expect(http.StatusOK)
	rig.Has(t, record, rig.JSON{"filter_kind": "parcel_ids", "is_active": true})
	assert.Equal(t, 2024, record.Get("created_at").Time().Year())
}

func TestImportingAnIDAgainUpdatesItUnlessInADryRun(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, before, after := newCustomer(pr), pr.Receiver(), pr.Receiver()
	item := oldWebhook(c.ID, before.URL, "first secret")
	importAll(pr, item).Expect(http.StatusOK)

	item["url"], item["secret"] = after.URL, "second secret"
	dryRun := rig.JSON{"dry_run": true, "subscriptions": []rig.JSON{item, oldWebhook(c.ID, after.URL, "third secret")}}
	rig.Has(t, pr.Operator.Post(importRoute, dryRun).Expect(http.StatusOK), rig.JSON{"ids.#": 2, "ids.0": item["id"]})
	c.AwaitDelivery(c.Publish(sale), "delivered")
	verify(t, before.Await(1)[0], "first secret", time.Now())

	importAll(pr, item).Expect(http.StatusOK)
	c.AwaitDelivery(c.Publish(sale), "delivered")
	verify(t, after.Await(1)[0], "second secret", time.Now())
	rig.Has(t, c.Get(endpoints).Expect(http.StatusOK), rig.JSON{"webhooks.#.id": []any{item["id"]}})
}

func TestARefusedImportNamesEveryBadItemAndChangesNothing(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, url := newCustomer(pr), pr.Receiver().URL
	existing := oldWebhook(c.ID, url, "a secret")
	importAll(pr, existing).Expect(http.StatusOK)
	before := c.Get(endpoints).Expect(http.StatusOK).Raw

	existing["url"] = url + "/moved"
	unresolved := endpointBody(url, "parcel_ids", rig.JSON{"parcel_ids": []string{rig.Unique("lot")}})
	unresolved["workspace_id"], unresolved["secret"] = c.ID, "a secret"
	items := []rig.JSON{
		existing, oldWebhook(c.ID, url, "a secret"),
		oldWebhook("nobody", url, "a secret"), oldWebhook(c.ID, "not a URL", "a secret"), oldWebhook(c.ID, url, ""), unresolved,
		{"workspace_id": c.ID, "name": "Bad", "webhook_url": url, "prefilter": rig.JSON{"n": rig.JSON{"$near": 1}}, "unsigned": true},
	}
	for field, unreadable := range map[string]any{"colour": "red", "enabled": "yes", "created_at": "2024-03-01 09:30", "description": "a\x00"} {
		item := oldWebhook(c.ID, url, "a secret")
		item[field] = unreadable
		items = append(items, item)
	}
	items = append(items, nil)
	for _, dryRun := range []bool{true, false} {
		answer := pr.Operator.Post(importRoute, rig.JSON{"subscriptions": items, "dry_run": dryRun})
		answer.Problem(http.StatusBadRequest, "invalid_request",
			"].colour: unknown field", "].enabled: must be true or false", "].description: must not contain the NUL", "subscriptions[11]: must be a JSON object")
		for i := range items {
			assert.Equal(t, i >= 2, strings.Contains(answer.Body, fmt.Sprintf("subscriptions[%d]", i)), "item %d: %s", i, answer.Body)
		}
	}
	assert.JSONEq(t, before, c.Get(endpoints).Expect(http.StatusOK).Raw)
}

func TestAStandardSecretIsImportedOnlyIfTheOfficialLibraryCanUseIt(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(rig.JSON{"profile": "standard"}), pr.Receiver()
	generated := pr.Workspace().Subscribe(rx.URL).Secret
	for _, secret := range []string{"whsec_", "whsec_!!!!", "v1," + generated} {
		importAll(pr, oldWebhook(ws.ID, rx.URL, secret)).Problem(http.StatusBadRequest, "invalid_request", "subscriptions[0].secret")
	}
	importAll(pr, oldWebhook(ws.ID, rx.URL, generated)).Expect(http.StatusOK)
	ws.Publish(sale)
	assert.NoError(t, rx.Await(1)[0].Verify(generated))
}
