package e2e_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// nested returns an object that is levels deep.
func nested(levels int) string {
	return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels)
}

// sized returns an object of exactly size bytes.
func sized(size int) string { return `{"a":"` + strings.Repeat("x", size-len(`{"a":""}`)) + `"}` }

// badEvent is a body for POST /v1/events, with the refusal that it earns.
type badEvent struct {
	body   string
	status int
	code   string
	names  string
}

func badEvents(ws *rig.Workspace) []badEvent {
	invalid := func(body, names string) badEvent {
		return badEvent{body, http.StatusBadRequest, "invalid_request", names}
	}
	field := func(name string, value any) badEvent { return invalid(ws.Event(`{}`, rig.JSON{name: value}), name) }
	return []badEvent{
		invalid(`type=order.paid`, "JSON"),
		invalid(`[]`, "object"),
		invalid(ws.Event(`{}`)+`{}`, "JSON"),
		invalid(strings.TrimSuffix(ws.Event(`{}`), "}"), "JSON"),
		invalid(`{"type":"a","data":{}}`, "workspace_id"),
		invalid(`{"type":"a","workspace_id":"`+ws.ID+`"}`, "data"),
		invalid(ws.Event(`null`), "data"),
		invalid(ws.Event(`[1]`), "data"),
		invalid(ws.Event(`"text"`), "data"),
		invalid(ws.Event(`{"a":}`), "data"),
		invalid(ws.Event("{\"a\":\"\xff\"}"), "data"),
		invalid(ws.Event(nested(101)), "data"),
		invalid(ws.Event(nested(100_000)), "data"),
		{ws.Event(sized(1<<20 + 1)), http.StatusRequestEntityTooLarge, "too_large", "data"},
		{ws.Event(`{}`, rig.JSON{"workspace_id": "nobody"}), http.StatusNotFound, "not_found", "nobody"},
		field("colour", "red"),
		field("type", ""),
		field("type", "order..paid"),
		field("type", "order.*"),
		field("type", 7),
		field("id", "with space"),
		field("id", strings.Repeat("a", 129)),
		field("workspace_id", "a\x00b"),
		field("subject", "a\x00b"),
		field("broadcast", true),
		field("broadcast", "yes"),
		field("occurred_at", "yesterday"),
	}
}

func TestABadEventGetsAProblemThatNamesTheField(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	for _, bad := range badEvents(pr.Workspace()) {
		pr.Operator.Post("/v1/events", bad.body).Problem(bad.status, bad.code, bad.names)
	}
}

func TestBadEventsDoNotHarmGoodOnesSentWithThem(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(), pr.Receiver()
	ws.Subscribe(rx.URL)
	want := []string{ws.Publish(`{}`, rig.JSON{"id": "taken"})}
	// A conflict is found only inside the shared transaction, where it could do the most harm.
	conflict := badEvent{ws.Event(`{"a":1}`, rig.JSON{"id": "taken"}), http.StatusConflict, "conflict", "taken"}
	bad := append(badEvents(ws), slices.Repeat([]badEvent{conflict}, 10)...)

	answers := rig.Together(2*len(bad), func(i int) rig.Answer {
		if i%2 == 0 {
			return ws.TryPublish(`{"nul":"\u0000"}`)
		}
		return pr.Operator.Post("/v1/events", bad[i/2].body)
	})
	for i, refused := range bad {
		want = append(want, answers[2*i].Expect(http.StatusAccepted).Get("id").String())
		answers[2*i+1].Problem(refused.status, refused.code)
	}
	ws.AwaitTotals(rig.JSON{"delivered": len(want)})
	assert.ElementsMatch(t, want, rig.EventIDs(rx.Requests()))
}

func TestABatchIsHeldToItsLimits(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	publish := func(count int, data string) rig.Answer {
		return pr.Operator.Post("/v1/events/batch", rig.Batch(slices.Repeat([]string{ws.Event(data)}, count)...))
	}

	rig.Has(t, publish(1000, `{}`).Expect(http.StatusAccepted), rig.JSON{"results.#": 1000})
	publish(1001, `{}`).Problem(http.StatusRequestEntityTooLarge, "too_large", "events")
	// Past gRPC's default limit of 4 MiB a message.
	rig.Has(t, publish(5, sized(1<<20)).Expect(http.StatusAccepted), rig.JSON{"results.#": 5})
	publish(17, sized(1<<20)).Problem(http.StatusRequestEntityTooLarge, "too_large", "16 MiB")
}

func TestABadSubscriptionGetsAProblemThatNamesTheField(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(), pr.Receiver()
	for field, values := range map[string][]any{
		"url":             {nil, 7, "hooks.example.com", "ftp://h.example/", "https://:8080/", "https://h.example:99999/", "https://h.example/a\x00", "https://h.example/" + strings.Repeat("a", 2048)},
		"events":          {nil, "order.paid", []string{}, []string{""}, []string{"order.*.paid"}, []string{"a\x00"}, []any{nil}},
		"description":     {"a\x00b", strings.Repeat("a", 1025), json.RawMessage(nested(5000))},
		"headers":         {rig.JSON{"Webhook-Signature": "x"}, rig.JSON{"Content-Length": "1"}, rig.JSON{"Connection": "close"}, rig.JSON{"X-A": "a\r\nX-B: b"}, rig.JSON{"bad name": "x"}},
		"rate_limit":      {0, -1, 1.5, 1 << 40},
		"max_concurrency": {0, 257},
		"signature":       {"md5"},
		"colour":          {"red"},
	} {
		for _, value := range values {
			ws.TrySubscribe(rx.URL, rig.JSON{field: value}).Problem(http.StatusBadRequest, "invalid_request", field)
		}
	}
	rig.Has(t, ws.Get("/v1/webhooks").Expect(http.StatusOK), rig.JSON{"webhooks": []any{}, "next_offset": nil})
}

func TestABadWorkspaceGetsAProblemThatNamesTheField(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	for field, value := range map[string]any{
		"name": "a\x00b", "id": "with space", "profile": "unheard-of", "plan": "unheard-of",
		"contact_email": "nobody", "quota": rig.JSON{"max_endpoints": -1},
	} {
		body := rig.JSON{"name": "Customer"}
		body[field] = value
		pr.Operator.Post("/v1/admin/workspaces", body).Problem(http.StatusBadRequest, "invalid_request", field)
	}
}

func TestABadQueryOrPathGetsAProblem(t *testing.T) {
	t.Parallel()
	ws := rig.Shared(t).Workspace()
	for _, list := range []string{"/v1/webhooks", "/v1/webhook-deliveries", "/v1/webhook-audit"} {
		for _, query := range []string{"limit=0", "limit=-1", "limit=many", "offset=!", "offset=%00"} {
			name, _, _ := strings.Cut(query, "=")
			ws.Get(list+"?"+query).Problem(http.StatusBadRequest, "invalid_request", name)
		}
	}
	for _, query := range []string{"status=lost", "since=yesterday", "subject=a%00b", "event_id=%ff"} {
		name, _, _ := strings.Cut(query, "=")
		ws.Get("/v1/webhook-deliveries?"+query).Problem(http.StatusBadRequest, "invalid_request", name)
	}
	for _, record := range []string{"/v1/webhooks/", "/v1/webhook-deliveries/"} {
		ws.Get(record+"unheard-of").Problem(http.StatusNotFound, "not_found")
		ws.Get(record+"a%00b").Problem(http.StatusBadRequest, "invalid_request", "id")
		ws.Get(record+"a%ffb").Problem(http.StatusBadRequest, "invalid_request", "id")
	}
	ws.Get("/v1/nothing-here").Problem(http.StatusNotFound, "not_found")
}

func TestABodyIsReadAsJSONWhateverItsContentType(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	event := pr.Workspace().Event(`{"a":"b&c=d%"}`)
	for _, contentType := range []string{"application/x-www-form-urlencoded", "text/plain", "application/json; charset=utf-8"} {
		pr.Operator.With("Content-Type", contentType).Post("/v1/events", event).Expect(http.StatusAccepted)
	}
}
