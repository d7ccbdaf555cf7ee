package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// EventType is what a workspace publishes and subscribes to unless it is told otherwise.
const EventType = "order.paid"

// Workspace is one customer. It calls with a live key that has every scope.
type Workspace struct {
	Client
	ID string

	operator Client
}

// Workspace creates a workspace with the "quick" profile, or with the fields given.
func (r *Rig) Workspace(fields ...JSON) *Workspace {
	r.t.Helper()
	body := JSON{"name": "Customer", "profile": "quick"}.with(fields)
	id := r.Operator.Post("/v1/admin/workspaces", body).Expect(http.StatusCreated).Get("id").String()
	return (&Workspace{Client: r.Operator, ID: id, operator: r.Operator}).WithNewKey(JSON{})
}

// Publisher creates a publisher key, and returns a client that calls with it.
func (r *Rig) Publisher() Client {
	r.t.Helper()
	return r.Operator.WithKey(r.Operator.Post("/v1/admin/keys", JSON{}).Expect(http.StatusCreated).Get("key").String())
}

// WithNewKey returns the same workspace under a new key, such as one with {"mode": "test"}.
func (w *Workspace) WithNewKey(fields JSON) *Workspace {
	w.t.Helper()
	key := w.operator.Post("/v1/admin/workspaces/"+w.ID+"/keys", fields).Expect(http.StatusCreated)
	return &Workspace{Client: w.WithKey(key.Get("key").String()), ID: w.ID, operator: w.operator}
}

// Webhook is a subscription as its creation answered it.
type Webhook struct {
	ID, Secret string
	// Path is the subscription's route.
	Path   string
	Record gjson.Result
}

// Subscribe subscribes a URL to EventType, or with the fields given.
func (w *Workspace) Subscribe(url string, fields ...JSON) Webhook {
	w.t.Helper()
	record := w.TrySubscribe(url, fields...).Expect(http.StatusCreated)
	id := record.Get("id").String()
	return Webhook{ID: id, Secret: record.Get("secret").String(), Path: "/v1/webhooks/" + id, Record: record}
}

// TrySubscribe is Subscribe for a request that may be refused.
func (w *Workspace) TrySubscribe(url string, fields ...JSON) Answer {
	return w.Post("/v1/webhooks", JSON{"url": url, "events": []string{EventType}}.with(fields))
}

// Event returns the body that publishes data, byte for byte, as an EventType for this
// workspace, or with the fields given.
func (w *Workspace) Event(data string, fields ...JSON) string {
	envelope, err := json.Marshal(JSON{"type": EventType, "workspace_id": w.ID}.with(fields))
	if err != nil {
		panic(err) // The fields are written in the test.
	}
	return strings.TrimSuffix(string(envelope), "}") + `,"data":` + data + "}"
}

// Batch returns the body that publishes the events together.
func Batch(events ...string) string { return `{"events":[` + strings.Join(events, ",") + "]}" }

// Publish has the operator publish an Event, and returns its id.
func (w *Workspace) Publish(data string, fields ...JSON) string {
	w.t.Helper()
	return w.TryPublish(data, fields...).Expect(http.StatusAccepted).Get("id").String()
}

// TryPublish is Publish for a test that reads the answer.
func (w *Workspace) TryPublish(data string, fields ...JSON) Answer {
	return w.operator.Post("/v1/events", w.Event(data, fields...))
}

// PublishMany publishes {"n":0} to {"n":count-1} in batches, and returns their ids in order.
func (w *Workspace) PublishMany(count int, fields ...JSON) (ids []string) {
	w.t.Helper()
	events := make([]string, count)
	for n := range events {
		events[n] = w.Event(fmt.Sprintf(`{"n":%d}`, n), fields...)
	}
	for batch := range slices.Chunk(events, 1000) {
		answer := w.operator.Post("/v1/events/batch", Batch(batch...)).Expect(http.StatusAccepted)
		ids = append(ids, Column(answer.Get("results").Array(), "id")...)
	}
	require.Len(w.t, ids, count)
	return ids
}

// Deliveries returns all the deliveries that a query such as "status=failed" selects, newest first.
func (w *Workspace) Deliveries(query string) []gjson.Result {
	w.t.Helper()
	return w.List("/v1/webhook-deliveries?"+query, "deliveries")
}

// AwaitDelivery waits until an event's only delivery has the status, and the further members
// as in Has. It returns the delivery.
func (w *Workspace) AwaitDelivery(eventID, status string, members ...JSON) gjson.Result {
	w.t.Helper()
	wanted := JSON{"deliveries.#": 1}
	for path, value := range (JSON{"status": status}).with(members) {
		wanted["deliveries.0."+path] = value
	}
	return w.Await("/v1/webhook-deliveries?event_id="+eventID, wanted).Get("deliveries.0")
}

// AwaitTotals waits until the workspace's metrics count exactly these deliveries by status.
func (w *Workspace) AwaitTotals(byStatus JSON) gjson.Result {
	w.t.Helper()
	return w.Await("/v1/webhook-metrics", JSON{"by_status": byStatus})
}
