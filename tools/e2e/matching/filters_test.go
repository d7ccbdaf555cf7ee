package matching_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const filterCheck = "/v1/filters/check"

func filtered(filter string) rig.JSON { return rig.JSON{"filter": json.RawMessage(filter)} }

func TestAnEventReachesExactlyTheSubscriptionsWhoseFiltersHold(t *testing.T) {
	t.Parallel()
	const data = `{"id":7615917337495251231,"x":-1.7976931348623157e+308,"rate":40,"title":"Crème brûlée API",` +
		`"items":[{"sku":"AB-1"},{"sku":"CD-2"}],"note":null}`
	holds := map[string]bool{
		`{"id":7615917337495251231}`:                    true,
		`{"id":7615917337495251230}`:                    false,
		`{"id":{"$gt":7615917337495251230}}`:            true,
		`{"rate":4.0e1}`:                                true,
		`{"rate":"40"}`:                                 false,
		`{"rate":{"$gte":40,"$lte":40},"x":{"$lt":0}}`:  true,
		`{"rate":40,"x":{"$gt":0}}`:                     false,
		`{"items.sku":{"$in":["CD-2","EF-3"]}}`:         true,
		`{"items.sku":{"$nin":["CD-2"]}}`:               false,
		`{"items.sku":{"$prefix":"CD"}}`:                true,
		`{"items.sku":{"$suffix":"-3"}}`:                false,
		`{"title":{"$text":"api CRE\u0300ME"}}`:         true,
		`{"title":{"$text":"api tart"}}`:                false,
		`{"note":{"$exists":true},"absent":{"$ne":1}}`:  true,
		`{"$or":[{"rate":1},{"items.sku":"AB-1"}]}`:     true,
		`{"$and":[{"rate":40},{"$not":{"note":null}}]}`: false,
	}
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(rig.JSON{"profile": "raw"}), pr.Receiver()
	filters, want := map[string]string{}, []string{}
	for filter, held := range holds {
		filters[ws.Subscribe(rx.URL, filtered(filter)).ID] = filter
		if held {
			want = append(want, filter)
		}
	}

	matched := ws.TryPublish(data).Expect(http.StatusAccepted).Get("matched").Int()
	assert.Equal(t, data, rx.Await(int(matched))[0].Body)
	var got []string
	for _, id := range rig.Column(ws.Deliveries(""), "subscription_id") {
		got = append(got, filters[id])
	}
	assert.ElementsMatch(t, want, got)
}

func TestAChangedOrClearedFilterHoldsForTheNextEvent(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	hook := ws.Subscribe(pr.Receiver().URL, filtered(`{"n":1}`))
	matches := func() (counts []int64) {
		for _, data := range []string{`{"n":1}`, `{"n":2}`} {
			counts = append(counts, ws.TryPublish(data).Expect(http.StatusAccepted).Get("matched").Int())
		}
		return counts
	}
	assert.Equal(t, []int64{1, 0}, matches())
	ws.Patch(hook.Path, filtered(`{"n":2}`)).Expect(http.StatusOK)
	assert.Equal(t, []int64{0, 1}, matches())
	ws.Patch(hook.Path, filtered(`null`)).Expect(http.StatusOK)
	assert.Equal(t, []int64{1, 1}, matches())
}

func TestEveryRouteRefusesABadFilterAndPointsAtTheMistake(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]struct {
		filter, mention string
		status          int
		code            string
	}{
		"unknown operator": {`{"$or":[{"a":1},{"budget":{"$near":5}}]}`, "$or[1].budget", http.StatusBadRequest, "invalid_request"},
		"huge exponent":    {`{"budget":{"$gt":1e999999999}}`, "budget.$gt", http.StatusBadRequest, "invalid_request"},
		"too deep":         {strings.Repeat(`{"$not":`, 11) + `{"a":1}` + strings.Repeat("}", 11), "10", http.StatusBadRequest, "invalid_request"},
		"too large":        {fmt.Sprintf(`{"a":%q}`, strings.Repeat("x", 64<<10)), "65536", http.StatusRequestEntityTooLarge, "too_large"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, body := newSearcher(t, rig.Shared(t)), filtered(bad.filter)
			item := rig.JSON{"workspace_id": s.ID, "url": s.rx.URL, "events": []string{"*"}, "unsigned": true, "filter": body["filter"]}

			s.TrySubscribe(s.rx.URL, body).Problem(bad.status, bad.code, "filter", bad.mention)
			s.Patch(s.Subscribe(s.rx.URL).Path, body).Problem(bad.status, bad.code, "filter", bad.mention)
			s.trySave("Bad", bad.filter).Problem(bad.status, bad.code, "prefilter", bad.mention)
			s.operator.Post(imports, rig.JSON{"subscriptions": []rig.JSON{item}}).Problem(bad.status, bad.code, "[0]", bad.mention)
			assert.Len(t, s.List("/v1/webhooks", "webhooks"), 1)

			if bad.code == "too_large" {
				s.Post(filterCheck, body).Problem(bad.status, bad.code, bad.mention)
				return
			}
			check := s.Post(filterCheck, body).Expect(http.StatusOK)
			rig.Has(t, check, rig.JSON{"valid": false, "errors.#": 1})
			assert.Contains(t, check.Get("errors.0").Raw, bad.mention)
		})
	}
}

func TestAFilterCheckCountsRecentMatchesAndNamesTheConditionThatFailed(t *testing.T) {
	t.Parallel()
	pr, tag := rig.Broadcasting(t), rig.Unique("tag")
	ws, other := pr.Workspace(), pr.Workspace()
	job := func(budget int) string { return fmt.Sprintf(`{"tag":%q,"budget":%d}`, tag, budget) }
	filter := json.RawMessage(fmt.Sprintf(`{"tag":%q,"budget":{"$gte":500}}`, tag))
	ws.Publish(job(500))
	ws.Publish(job(600), broadcast, rig.JSON{"type": tag})
	small, private := ws.Publish(job(499)), other.Publish(job(700))

	rig.Has(t, ws.Post(filterCheck, rig.JSON{"filter": filter, "event": rig.JSON{"data": json.RawMessage(job(900))}}).Expect(http.StatusOK),
		rig.JSON{"valid": true, "errors": []any{}, "matched": 2, "event.matched": true})

	hook := ws.Subscribe(pr.Receiver().URL, rig.JSON{"filter": filter})
	check := ws.Post(filterCheck, rig.JSON{"subscription_id": hook.ID, "event_id": small}).Expect(http.StatusOK)
	rig.Has(t, check, rig.JSON{"matched": 1, "event.matched": false, "event.failed_condition": rig.JSON{"budget": rig.JSON{"$gte": 500}}})
	assert.Contains(t, check.Get("event.reason").String(), "499")

	ws.Post(filterCheck, rig.JSON{"filter": filter, "event_id": private}).Problem(http.StatusNotFound, "not_found")
	other.Post(filterCheck, rig.JSON{"subscription_id": hook.ID}).Problem(http.StatusNotFound, "not_found")
}
