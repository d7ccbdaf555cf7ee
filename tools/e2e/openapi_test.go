package e2e_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pb33f/libopenapi"
	"github.com/pb33f/libopenapi-validator/schema_validation"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// apiDocument holds real requests and answers to the served OpenAPI document.
type apiDocument struct {
	t        *testing.T
	root     gjson.Result
	compiler *jsonschema.Compiler
	// uncalled has each route, such as "GET /v1/webhooks/{id}", until it has succeeded.
	uncalled map[string]bool
}

func readAPIDocument(t *testing.T, pr *rig.Rig) *apiDocument {
	t.Helper()
	d := &apiDocument{t: t, root: pr.Operator.WithKey("").Get("/openapi.json").Expect(200), compiler: jsonschema.NewCompiler(), uncalled: map[string]bool{}}
	for path, item := range d.root.Get("paths").Map() {
		for method := range item.Map() {
			d.uncalled[strings.ToUpper(method)+" "+path] = true
		}
	}
	// The document leaves answers open for clients' sake. Here, an undeclared member is a fault.
	strict := d.root.Value().(map[string]any)
	for _, schema := range strict["components"].(map[string]any)["schemas"].(map[string]any) {
		if schema, ok := schema.(map[string]any); ok && schema["properties"] != nil && schema["additionalProperties"] == nil {
			schema["additionalProperties"] = false
		}
	}
	d.compiler.AssertFormat()
	require.NoError(t, d.compiler.AddResource("urn:openapi", strict))
	return d
}

// find returns what is at a path of member names, through references, and its JSON pointer.
func (d *apiDocument) find(path ...string) (found gjson.Result, pointer string) {
	found = d.root
	for _, name := range path {
		if target := found.Map()["$ref"]; target.Exists() {
			found, pointer = d.find(strings.Split(target.Str, "/")[1:]...)
		}
		found, pointer = found.Map()[name], pointer+"/"+url.PathEscape(strings.ReplaceAll(name, "/", "~1"))
	}
	return found, pointer
}

// check validates JSON against the schema at a path.
func (d *apiDocument) check(text string, path ...string) error {
	d.t.Helper()
	found, pointer := d.find(path...)
	require.True(d.t, found.Exists(), "the document has no %q", path)
	schema, err := d.compiler.Compile("urn:openapi#" + pointer)
	require.NoError(d.t, err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	require.NoError(d.t, err)
	return schema.Validate(value)
}

// send calls a route, with values for its path, and checks that the document declares the answer.
func (d *apiDocument) send(client rig.Client, route, body string, values ...any) rig.Answer {
	d.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	answer := client.Do(method, fmt.Sprintf(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "%s"), values...), body)
	path, _, _ = strings.Cut(path, "?")
	operation := []string{"paths", path, strings.ToLower(method)}
	assert.NoError(d.t, d.check(answer.Body, append(operation, "responses", strconv.Itoa(answer.Status), "content", answer.Header.Get("Content-Type"), "schema")...), answer.String())
	if answer.Status < http.StatusBadRequest {
		delete(d.uncalled, method+" "+path)
		if body != "" {
			assert.NoError(d.t, d.check(body, append(operation, "requestBody", "content", "application/json", "schema")...), answer.String())
		}
	}
	return answer
}

// call is send for a request that must succeed.
func (d *apiDocument) call(client rig.Client, route, body string, values ...any) gjson.Result {
	d.t.Helper()
	answer := d.send(client, route, body, values...)
	require.Less(d.t, answer.Status, http.StatusMultipleChoices, answer.String())
	return gjson.Parse(answer.Body)
}

func (d *apiDocument) checkWebhook(eventType, body string) error {
	d.t.Helper()
	return d.check(body, "webhooks", eventType, "post", "requestBody", "content", "application/json", "schema")
}

func TestTheOpenAPIDocumentIsValidWithTheOperatorsEventTypes(t *testing.T) {
	t.Parallel()
	pr, name := rig.Shared(t), rig.Unique("shipped")
	pr.Operator.Do(http.MethodPut, "/v1/admin/event-types/"+name, `{"description": "An order <left> the depot.", "example": {"total": 12},
		"schema": {"type": "object", "required": ["total"], "properties": {"total": {"$ref": "#/$defs/money"}}, "$defs": {"money": {"type": "integer"}}}}`).Expect(200)
	pr.Operator.Await("/openapi.json", rig.JSON{"webhooks." + gjson.Escape(name) + ".post.description": "An order <left> the depot."})
	d := readAPIDocument(t, pr)

	document, err := libopenapi.NewDocument([]byte(d.root.Raw))
	require.NoError(t, err)
	assert.Equal(t, "3.1.0", document.GetVersion())
	_, err = document.BuildV3Model() // resolves every reference
	require.NoError(t, err)
	valid, problems := schema_validation.ValidateOpenAPIDocument(document)
	assert.True(t, valid, "%v", problems)

	for eventType, webhook := range d.root.Get("webhooks").Map() {
		if example := webhook.Get("post.requestBody.content.application/json.example"); example.Exists() {
			assert.NoError(t, d.checkWebhook(eventType, example.Raw), eventType)
		}
	}
	require.NoError(t, d.checkWebhook(name, `{"total": 12}`))
	require.Error(t, d.checkWebhook(name, `{"total": "twelve"}`))
	assert.Contains(t, pr.Operator.WithKey("").Get("/openapi.json").Body, "An order <left> the depot.")
}

func TestTheOpenAPIDocumentIsValidWithTheOperatorsProfiles(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Config: `
profiles:
  listed:
    extends: standard
    body: {json: [{kind: "{event_type}", version: 2, ...: "{data}"}]}
    headers: {X-Api-Key: not-for-everyone}
  posted:
    extends: standard
    body: {form: {payload: "{data}"}}
`})
	pr.Operator.Do(http.MethodPut, "/v1/admin/event-types/issue:opened", `{"schema": {"required": ["title"]}}`).Expect(200)
	pr.Operator.Await("/openapi.json", rig.JSON{"webhooks.issue:opened.post.summary": "issue:opened"})
	d := readAPIDocument(t, pr.Rig)
	document, err := libopenapi.NewDocument([]byte(d.root.Raw))
	require.NoError(t, err)
	_, err = document.BuildV3Model()
	require.NoError(t, err)
	valid, problems := schema_validation.ValidateOpenAPIDocument(document)
	assert.True(t, valid, "%v", problems)
	assert.Contains(t, d.root.Raw, "X-Api-Key")
	assert.NotContains(t, d.root.Raw, "not-for-everyone")

	ws, rx := pr.Workspace(rig.JSON{"profile": "listed"}), pr.Receiver()
	ws.Subscribe(rx.URL, rig.JSON{"events": []string{"issue:opened"}})
	ws.Publish(`{"title": "Broken"}`, rig.JSON{"type": "issue:opened"})
	require.NoError(t, d.checkWebhook("issue:opened", rx.Await(1)[0].Body))
	require.Error(t, d.checkWebhook("issue:opened", `[{"kind": "issue:opened", "version": 2}]`))
}

func TestEveryRouteAnswersAsTheOpenAPIDocumentSays(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	d := readAPIDocument(t, pr)
	require.NotEmpty(t, d.uncalled)

	callOperatorRoutes(d, pr)
	callSubscriptionRoutes(d, pr)
	callDeliveryRoutes(d, pr)
	callPullRoutes(d, pr)
	callWatchRoutes(d, pr)
	assert.Empty(t, slices.Sorted(maps.Keys(d.uncalled)), "routes that this test does not call")
}

func callOperatorRoutes(d *apiDocument, pr *rig.Rig) {
	operator := pr.Operator
	workspace := d.call(operator, "POST /v1/admin/workspaces", `{"name": "Acme"}`).Get("id").Str
	d.call(operator, "PATCH /v1/admin/workspaces/{id}", `{"quota": {"max_endpoints": 5, "max_events_per_day": null}, "metadata": {"a": "1", "b": null}}`, workspace)
	d.call(operator, "GET /v1/admin/workspaces/{id}", "", workspace)
	d.call(operator, "GET /v1/admin/workspaces?limit=1", "")
	key := d.call(operator, "POST /v1/admin/workspaces/{workspace_id}/keys", `{"scopes": ["webhooks:read"]}`, workspace).Get("id").Str
	d.call(operator, "POST /v1/admin/keys", "")
	d.call(operator, "POST /v1/admin/workspaces/{workspace_id}/portal-links", `{"read_only": true}`, workspace)
	d.call(operator, "GET /v1/account", "")
	d.call(operator, "GET /v1/admin/keys", "")
	d.call(operator, "POST /v1/admin/keys", `{"role": "viewer", "name": "on call", "expires_at": "2999-01-01T00:00:00Z"}`)
	d.call(operator, "GET /v1/admin/audit", "")
	d.call(operator, "POST /v1/admin/export", `{"secrets": true}`)
	rig.Await(d.t, func() error { // the list is in Redis, which may be failing over
		if answer := d.send(operator, "GET /v1/admin/limits", ""); answer.Status != http.StatusOK {
			return errors.New(answer.String())
		}
		return nil
	})
	d.call(operator, "DELETE /v1/admin/keys/{id}", "", key)
	broadcast := d.call(operator, "POST /v1/events", `{"type": "nobody.takes.this", "broadcast": true, "data": {}}`).Get("id").Str
	d.call(operator, "DELETE /v1/events/{id}?broadcast=true", "", broadcast)
	d.call(operator, "GET /v1/admin/event-erasures/{id}", "", d.call(operator, "DELETE /v1/events?broadcast=true&subject=nobody", "").Get("id").Str)
	d.call(operator, "POST /v1/admin/signing-keys", `{"kind": "ed25519"}`)
	kid := d.call(operator, "POST /v1/admin/signing-keys", `{"kind": "ed25519", "delay": "1h", "overlap": "1h"}`).Get("kid").Str
	d.call(operator, "GET /v1/admin/signing-keys", "")
	d.call(operator.WithKey(""), "GET /.well-known/jwks.json", "")
	d.call(operator, "DELETE /v1/admin/signing-keys/{kid}", "", kid)
	d.call(operator, "PUT /v1/admin/event-types/{name}", `{"description": "Bare."}`, rig.Unique("bare"))
	d.call(operator, "GET /v1/event-types", "")
	d.call(operator, "POST /v1/admin/parcels", fmt.Sprintf(`{"canonical_ids": ["06:037:%s"]}`, rig.Unique("lot")))
	d.call(operator, "POST /v1/admin/subscriptions/import",
		fmt.Sprintf(`{"subscriptions": [{"workspace_id": %q, "url": %q, "events": ["*"], "unsigned": true}]}`, workspace, pr.Receiver().URL))
	d.call(operator, "DELETE /v1/admin/workspaces/{id}", "", workspace)
	d.call(operator, "GET /v1/admin/erasures/{id}", "", workspace)
}

func callSubscriptionRoutes(d *apiDocument, pr *rig.Rig) {
	workspace, rx := pr.Workspace(), pr.Receiver()
	ws := workspace.Client
	id := d.call(ws, "POST /v1/webhooks", fmt.Sprintf(`{"url": %q, "events": ["order.*"], "headers": {"X-Team": "a"}}`, rx.URL)).Get("id").Str
	d.call(ws, "POST /v1/webhooks", fmt.Sprintf(`{"url": %q, "events": ["other"], "signature": "ed25519"}`, rx.URL))
	d.call(ws, "PATCH /v1/webhooks/{id}", `{"filter": {"total": {"$gt": 1}}, "rate_limit": null}`, id)
	d.call(ws, "GET /v1/webhooks/{id}", "", id)
	d.call(ws, "POST /v1/webhooks", `{"destination": {"type": "pull"}, "events": ["other"], "ordering": "subject", "body": "raw"}`)
	d.call(ws, "GET /v1/webhooks", "")
	d.call(ws, "POST /v1/bodies/preview", `{"body": {"text": "{data.title}"}, "data": {"title": "Paid"}}`)
	d.call(ws, "POST /v1/webhooks/{id}/test", `{"confirm": true}`, id)
	assert.NoError(d.t, d.checkWebhook("webhook.test", rx.Await(1)[0].Body))

	rotation := d.call(ws, "POST /v1/webhooks/{id}/secret-rotation", "", id).Get("rotation_id").Str
	d.call(ws, "GET /v1/webhooks/{id}/secret-rotation", "", id)
	d.call(ws, "GET /v1/account", "")
	d.call(ws, "POST /v1/webhooks/{id}/secret-rotation/cancel", fmt.Sprintf(`{"rotation_id": %q}`, rotation), id)
	rotation = d.call(ws, "POST /v1/webhooks/{id}/secret-rotation", "", id).Get("rotation_id").Str
	d.call(ws, "POST /v1/webhooks/{id}/secret-rotation/activate", fmt.Sprintf(`{"rotation_id": %q, "confirm": true}`, rotation), id)

	d.call(ws, "POST /v1/filters/check", `{"filter": {"total": 1}, "event": {"data": {"total": 2}}}`)
	d.call(ws, "POST /v1/filters/check", `{"filter": {"total": {"$near": 1}}}`)
	saved := d.call(ws, "POST /v1/saved-searches", fmt.Sprintf(`{"name": "Big", "prefilter": {"big": true}, "webhook_url": %q}`, rx.URL)).Get("saved").Str
	d.call(ws, "GET /v1/saved-searches", "")
	d.call(ws, "DELETE /v1/saved-searches/{saved}", "", saved)
	d.call(ws, "DELETE /v1/webhooks/{id}", "", id)

	ws.Await("/v1/webhook-audit", rig.JSON{`entries.#(action=="webhook.created").action`: "webhook.created"})
	d.call(ws, "GET /v1/webhook-audit", "")
}

// callDeliveryRoutes uses a profile that holds a delivery whose outcome is unknown.
func callDeliveryRoutes(d *apiDocument, pr *rig.Rig) {
	workspace, rx, watcher := pr.Workspace(rig.JSON{"profile": "propraven"}), pr.Receiver(rig.Drop), pr.Receiver()
	ws := workspace.Client
	workspace.Subscribe(watcher.URL, rig.JSON{"events": []string{"webhook.incident.opened"}})
	d.call(ws, "GET /v1/webhook-metrics", "")
	id := d.call(ws, "POST /api/v1/webhooks",
		fmt.Sprintf(`{"url": %q, "event_types": ["parcel.sold"], "filter_kind": "state_fips", "filter_value": {"state_fips": "06"}}`, rx.URL)).Get("id").Str
	event := d.call(pr.Operator, "POST /v1/events",
		workspace.Event(`{"state_fips": "06", "county_fips": "037", "parcel_id": "1"}`, rig.JSON{"type": "parcel.sold", "subject": "lot-1"})).Get("id").Str
	d.call(pr.Operator, "POST /v1/events/batch", rig.Batch(workspace.Event(`{}`)))
	delivery := workspace.AwaitDelivery(event, "held").Get("id").Str
	d.call(ws, "GET /v1/events/{id}", "", event)
	d.call(ws, "GET /v1/feed/{subject}", "", "lot-1")
	d.call(ws, "GET /v1/webhook-deliveries?status=held", "")
	d.call(ws, "GET /v1/webhook-deliveries/{id}", "", delivery)
	d.call(ws, "GET /v1/webhooks/{id}/health", "", id)

	assert.NoError(d.t, d.checkWebhook("webhook.incident.opened", watcher.Await(1)[0].Body))
	incident := d.call(ws, "GET /v1/webhooks/{id}/incidents", "", id).Get("incidents.0.id").Str
	d.call(ws, "POST /v1/webhooks/{id}/incidents/acknowledge", fmt.Sprintf(`{"incident_id": %q}`, incident), id)
	d.call(ws, "GET /v1/webhook-incidents", "")
	d.call(ws, "GET /v1/webhook-usage", "")
	d.call(ws, "GET /v1/webhook-metrics/failing?subscription_id={id}", "", id)
	d.call(ws, "GET /v1/webhook-metrics/success-rates?subscription_id={id}", "", id)
	d.call(pr.Operator, "GET /v1/admin/incident-counts", "")
	d.call(pr.Operator, "GET /v1/admin/backlog-counts", "")
	d.call(pr.Operator, "GET /v1/admin/match-counts", "")
	d.call(ws, "GET /v1/webhook-metrics", "")

	d.call(ws, "POST /v1/webhook-deliveries/{id}/resolve", `{"outcome": "failed"}`, delivery)
	d.call(ws, "POST /v1/webhook-deliveries/{id}/retry", "", delivery)
	workspace.AwaitDelivery(event, "held", rig.JSON{"attempts": 2})
	d.call(ws, "POST /v1/webhook-deliveries/{id}/resolve", `{"outcome": "failed"}`, delivery)
	d.call(ws, "POST /api/v1/webhooks/{id}/deliveries/{delivery_id}/retry", "", id, delivery)
	d.call(ws, "POST /v1/webhooks/{id}/recover", fmt.Sprintf(`{"since": %q}`, time.Now().Add(-time.Hour).Format(time.RFC3339)), id)

	d.call(ws, "GET /api/v1/webhooks/{id}/deliveries", "", id)
	d.call(ws, "GET /api/v1/webhooks/{id}", "", id)
	d.call(ws, "DELETE /api/v1/webhooks/{id}", "", id)
	d.call(ws, "GET /api/v1/webhooks", "")
}

func callPullRoutes(d *apiDocument, pr *rig.Rig) {
	workspace := pr.Workspace()
	ws := workspace.Client
	id := d.call(ws, "POST /v1/webhooks", `{"destination": {"type": "pull"}, "events": ["*"], "ordering": "subject"}`).Get("id").Str
	delivery := workspace.AwaitDelivery(workspace.Publish(`{}`), "pending").Get("id").Str
	require.Equal(d.t, delivery, d.call(ws, "POST /v1/webhooks/{id}/pull", `{"max": 5, "wait": "30s", "lease": "1h"}`, id).Get("deliveries.0.id").Str)
	d.call(ws, "POST /v1/webhooks/{id}/ack", fmt.Sprintf(`{"delivery_ids": [%q]}`, delivery), id)
	d.call(ws, "POST /v1/webhook-deliveries/{id}/resend", "", delivery)
	d.call(ws, "POST /v1/webhook-deliveries/{id}/send-now", "", delivery)
	d.call(ws, "POST /v1/webhook-deliveries/{id}/cancel", "", delivery)
}

func callWatchRoutes(d *apiDocument, pr *rig.Rig) {
	workspace, product := pr.Workspace(), rig.Unique("grinder")
	ws := workspace.Client
	d.call(pr.Operator, "POST /v1/snapshots", fmt.Sprintf(`{"canonical_product_id": %q, "price": "289.00", "revision": "1"}`, product))
	id := d.call(ws, "POST /v1/watchlists", fmt.Sprintf(`{"canonical_product_id": %q, "target_price": "250", "channel": "webhook"}`, product)).Get("id").Str
	d.call(ws, "PATCH /v1/watchlists/{id}", `{"target_price": 240.5}`, id)
	d.call(ws, "GET /v1/watchlists/{id}", "", id)
	d.call(ws, "GET /v1/watchlists", "")
	d.call(ws, "DELETE /v1/watchlists/{id}", "", id)
}

func TestRefusalsAreAsTheOpenAPIDocumentSays(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	d, workspace := readAPIDocument(t, pr), pr.Workspace()
	ws, id := workspace.Client, workspace.Subscribe(pr.Receiver().URL).ID

	for _, body := range []string{`{"url": "https://example.com"}`, `{"url": "https://example.com", "events": []}`, `{"url": "https://example.com", "events": ["*"], "colour": 1}`} {
		d.send(ws, "POST /v1/webhooks", body).Problem(400, "invalid_request")
		require.Error(t, d.check(body, "components", "schemas", "CreateWebhookRequest"), "the document allows %s", body)
	}
	d.send(ws.WithKey("unknown-key"), "GET /v1/webhooks", "").Problem(401, "unauthenticated")
	d.send(ws, "GET /v1/admin/keys", "").Problem(403, "scope_missing")
	d.send(ws, "GET /v1/webhooks/{id}", "", "missing").Problem(404, "not_found")
	d.send(pr.Operator, "POST /v1/admin/workspaces", fmt.Sprintf(`{"name": "Twin", "id": %q}`, workspace.ID)).Problem(409, "conflict")
	d.send(pr.Operator, "POST /v1/events/batch", rig.Batch(slices.Repeat([]string{"{}"}, 1001)...)).Problem(413, "too_large")
	d.send(pr.Operator.With("Content-Encoding", "gzip"), "POST /v1/events", "{}").Problem(415, "unsupported_encoding")
	d.send(ws, "POST /v1/watchlists", `{"canonical_product_id": "unpriced", "target_price": 1, "channel": "webhook"}`).Problem(422, "source_unavailable")
	d.call(ws, "POST /v1/webhooks/{id}/test", `{"confirm": true}`, id)
	d.send(ws, "POST /v1/webhooks/{id}/test", `{"confirm": true}`, id).Problem(429, "rate_limited")
}

func TestBuiltInEventsArriveAsTheOpenAPIDocumentSays(t *testing.T) {
	t.Parallel()
	for profile, form := range map[string]string{"standard": "StandardBody", "hintadata": "EventBody", "propraven": "FlatBody", "moxlade": "MatchBody"} {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			pr := rig.Shared(t)
			d, ws, rx, product := readAPIDocument(t, pr), pr.Workspace(rig.JSON{"profile": profile}), pr.Receiver(), rig.Unique("grinder")
			ws.Subscribe(rx.URL, rig.JSON{"events": []string{"watchlist.triggered"}})
			pr.Operator.Post("/v1/snapshots", rig.JSON{"canonical_product_id": product, "price": 289, "revision": "1"}).Expect(202)
			ws.Post("/v1/watchlists", rig.JSON{"canonical_product_id": product, "target_price": 250, "channel": "webhook"}).Expect(201)
			pr.Operator.Post("/v1/snapshots", rig.JSON{"canonical_product_id": product, "price": 249.9, "revision": "2"}).Expect(202)
			got := rx.Await(1)[0]

			require.NoError(t, d.check(got.Body, "components", "schemas", form))
			require.NoError(t, d.checkWebhook("watchlist.triggered", got.Body))
			if form == "MatchBody" {
				require.NoError(t, d.checkWebhook("search.matched", got.Body))
			}
			for _, header := range []string{"Content-Type", "Content-Length", "User-Agent", "Accept", "Accept-Encoding", "Connection"} {
				got.Header.Del(header)
			}
			for _, parameter := range d.root.Get(`webhooks.watchlist\.triggered.post.parameters`).Array() {
				name, _ := d.find(append(strings.Split(parameter.Map()["$ref"].Str, "/")[1:], "name")...)
				got.Header.Del(name.Str)
			}
			assert.Empty(t, got.Header, "headers that the document does not declare")
		})
	}
}
