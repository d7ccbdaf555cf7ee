package e2e_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// pageWhileAdding reads a list three records at a time, and calls add between the pages.
func pageWhileAdding(ws *rig.Workspace, path, member string, add func()) (records []gjson.Result) {
	for offset := ""; ; add() {
		page := ws.Get(path + "?limit=3&offset=" + url.QueryEscape(offset)).Expect(http.StatusOK)
		records = append(records, page.Get(member).Array()...)
		if offset = page.Get("next_offset").String(); offset == "" {
			return records
		}
	}
}

func TestPagingSubscriptionsNeitherSkipsNorRepeatsWhileMoreAreAdded(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(), pr.Receiver()
	var newestFirst []string
	for range 10 {
		newestFirst = slices.Insert(newestFirst, 0, ws.Subscribe(rx.URL).ID)
	}
	paged := pageWhileAdding(ws, "/v1/webhooks", "webhooks", func() { ws.Subscribe(rx.URL) })
	assert.Equal(t, newestFirst, rig.Column(paged, "id"))
}

func TestPagingDeliveriesNeitherSkipsNorRepeatsWhileMoreAreAdded(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	ws.Subscribe(pr.Receiver().URL)
	// One batch, so that the deliveries share a creation time.
	events := ws.PublishMany(26)
	ws.AwaitTotals(rig.JSON{"delivered": 26})
	rig.Has(t, ws.Get("/v1/webhook-deliveries").Expect(http.StatusOK), rig.JSON{"deliveries.#": 25})

	paged := pageWhileAdding(ws, "/v1/webhook-deliveries", "deliveries", func() { ws.AwaitDelivery(ws.Publish(`{}`), "delivered") })
	slices.Reverse(events)
	assert.Equal(t, events, rig.Column(paged, "event_id"))
}

func TestMetricsEqualTheDeliveries(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	rig.Has(t, ws.Get("/v1/webhook-metrics").Expect(http.StatusOK), rig.JSON{"total": 0, "by_status": rig.JSON{}, "success_rate": nil, "series": []any{}})

	ws.Subscribe(pr.Receiver(rig.Status(500), rig.Status(200)).URL)
	broken := ws.Subscribe(pr.Receiver(rig.Status(500)).URL, rig.JSON{"events": []string{"order.lost"}})
	ws.PublishMany(6)
	ws.PublishMany(2, rig.JSON{"type": "order.lost"})

	metrics := ws.AwaitTotals(rig.JSON{"delivered": 6, "failed": 2})
	rig.Has(t, metrics, rig.JSON{"total": 8, "by_error_code": rig.JSON{"http": 2}, "success_rate": 0.75})
	assert.Equal(t, gjson.Number, metrics.Get("latency_ms.p99").Type)
	var inSeries int64
	for _, hour := range metrics.Get("series").Array() {
		inSeries += hour.Get("total").Int()
	}
	assert.EqualValues(t, 8, inSeries)

	rig.Has(t, ws.Get("/v1/webhook-metrics?subscription_id="+broken.ID).Expect(http.StatusOK), rig.JSON{"total": 2, "success_rate": 0})
	assert.Len(t, ws.Deliveries("status=delivered"), 6)
	assert.Equal(t, []string{broken.ID, broken.ID}, rig.Column(ws.Deliveries("status=failed"), "subscription_id"))
}

func TestTheAuditTrailSaysWhoCreatedWhat(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(), pr.Receiver()
	first, second := ws.Subscribe(rx.URL), ws.WithNewKey(rig.JSON{}).Subscribe(rx.URL)
	third := pr.Operator.With("Postrider-Workspace", ws.ID).
		Post("/v1/webhooks", rig.JSON{"url": rx.URL, "events": []string{"*"}}).Expect(http.StatusCreated).Get("id").String()

	const creations = `entries.#(action=="webhook.created")#`
	trail := ws.Await("/v1/webhook-audit", rig.JSON{creations + ".target": []string{third, second.ID, first.ID}})
	actors := rig.Column(trail.Get(creations).Array(), "actor")
	assert.Equal(t, "operator", actors[0])
	assert.NotEqual(t, actors[1], actors[2], "two keys are two actors")
}
