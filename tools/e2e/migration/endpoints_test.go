package migration_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestTheSecretIsShownOnceAndTheRecordIsTheSameAloneAndListed(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, rx := newCustomer(pr), pr.Receiver()
	hook := c.register(rx.URL)
	assert.True(t, strings.HasPrefix(hook.Secret, "whsec_"))

	record := c.Get(hook.Path).Expect(http.StatusOK)
	rig.Has(t, record, rig.JSON{
		"url": rx.URL, "event_types": []string{rig.EventType}, "filter_kind": "state_fips", "filter_value.state_fips": "06",
		"is_active": true, "disabled_at": nil, "disabled_reason": nil, "deliveries_attempted": 0, "last_delivery_at": nil,
	})
	assert.NotContains(t, record.Raw, hook.Secret)
	assert.NotEmpty(t, record.Get("secret_prefix").String())
	assert.True(t, strings.HasPrefix(hook.Secret, record.Get("secret_prefix").String()))
	assert.JSONEq(t, "["+record.Raw+"]", c.Get(endpoints).Expect(http.StatusOK).Get("webhooks").Raw)
}

func TestAnEndpointAndItsDeliveriesAreHiddenFromOthers(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, stranger := newCustomer(pr), newCustomer(pr)
	hook := c.register(pr.Receiver(rig.Status(500)).URL)
	c.Publish(sale)
	delivery := c.awaitLatest(hook, rig.JSON{"status": "pending", "attempts": 1})

	for _, answer := range []rig.Answer{
		stranger.Get(hook.Path), stranger.Get(hook.Path + "/deliveries"), stranger.Delete(hook.Path), stranger.retry(hook, delivery),
		c.retry(c.register(pr.Receiver().URL), delivery),
	} {
		answer.Problem(http.StatusNotFound, "not_found")
	}
}

func TestAPublicEndpointMustUseHTTPS(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	_, url := pr.Network.Host(pr.Receiver(), rig.PublicAddress)
	newCustomer(pr).tryRegister(url).Problem(http.StatusUnprocessableEntity, "destination_denied")
}

func TestEachFilterKindMatchesItsPlaceHoweverTheCodesAreSpelled(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c := newCustomer(pr)
	state, county, parcel := pr.Receiver(), pr.Receiver(), pr.Receiver()
	created(c.Post(endpoints, endpointBody(state.URL, "state_fips", rig.JSON{"state_fips": 6})))
	created(c.Post(endpoints, endpointBody(county.URL, "county_fips", rig.JSON{"state_fips": "6", "county_fips": "037"})))
	created(c.Post(endpoints, endpointBody(parcel.URL, "parcel_ids", rig.JSON{"parcel_ids": []string{"06:037:A-1", "48:201:B-2"}})))

	for data, matched := range map[string]int{
		`{"state_fips":6,"county_fips":37,"parcel_id":"A-1"}`:       3,
		`{"state_fips":"06","county_fips":"037","parcel_id":"B-2"}`: 2,
		`{"state_fips":"6","county_fips":"001","parcel_id":"A-1"}`:  1,
		`{"state_fips":"48","county_fips":"037","parcel_id":"A-1"}`: 0,
	} {
		rig.Has(t, c.TryPublish(data).Expect(http.StatusAccepted), rig.JSON{"matched": matched})
	}
	rig.Has(t, c.TryPublish(sale, rig.JSON{"type": "order.refunded"}).Expect(http.StatusAccepted), rig.JSON{"matched": 0})
	assert.Equal(t, "06:037:A-1", parcel.Await(1)[0].Get("canonical_id").String())
	assert.False(t, county.Await(2)[0].Get("canonical_id").Exists())
	state.Await(3)
}

func TestAnEndpointFollowsAtMostAThousandParcels(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, rx := newCustomer(pr), pr.Receiver()
	ids := make([]string, 1001)
	for i := range ids {
		ids[i] = fmt.Sprintf("06:%03d:lot-%d", i%500+1, i)
	}
	c.Post(endpoints, endpointBody(rx.URL, "parcel_ids", rig.JSON{"parcel_ids": ids})).Problem(http.StatusBadRequest, "invalid_request", "parcel_ids")
	created(c.Post(endpoints, endpointBody(rx.URL, "parcel_ids", rig.JSON{"parcel_ids": ids[:1000]})))
	c.Publish(`{"state_fips":"06","county_fips":"500","parcel_id":"lot-999"}`)
	assert.Equal(t, ids[999], rx.Await(1)[0].Get("canonical_id").String())
}

func TestABareParcelNumberIsAcceptedOnlyWhenItIsUnambiguous(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, rx := newCustomer(pr), pr.Receiver()
	single, shared := rig.Unique("lot"), rig.Unique("lot")
	pr.Operator.Post("/v1/admin/parcels", rig.JSON{"canonical_ids": []string{"06:037:" + single, "06:037:" + shared, "48:201:" + shared}}).Expect(http.StatusOK)
	follow := func(number string) rig.Answer {
		return c.Post(endpoints, endpointBody(rx.URL, "parcel_ids", rig.JSON{"parcel_ids": []string{number}}))
	}

	for _, number := range []string{shared, rig.Unique("lot")} {
		follow(number).Problem(http.StatusUnprocessableEntity, "parcel_identity_unresolved", number)
	}
	created(follow(single))
	c.Publish(`{"state_fips":"06","county_fips":"037","parcel_id":"` + single + `"}`)
	assert.Equal(t, "06:037:"+single, rx.Await(1)[0].Get("canonical_id").String())
}

func TestDeleteDisablesAnEndpointForGoodAndKeepsItsHistory(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c, rx := newCustomer(pr), pr.Receiver(rig.Status(500))
	hook := c.register(rx.URL)
	c.Publish(sale)
	c.awaitLatest(hook, rig.JSON{"status": "pending", "attempts": 1})

	for range 2 {
		rig.Has(t, c.Delete(hook.Path).Expect(http.StatusOK), rig.JSON{"deleted": hook.ID})
	}
	delivery := c.awaitLatest(hook, rig.JSON{"status": "dead_lettered", "attempts": 1, "next_attempt_at": nil})
	c.retry(hook, delivery).Problem(http.StatusConflict, "not_retryable")
	for _, answer := range []rig.Answer{c.Patch(hook.Path, `{"is_active":true}`), c.Patch("/v1/webhooks/"+hook.ID, `{"enabled":true}`)} {
		assert.Equal(t, 4, answer.Status/100, answer)
	}

	listed := c.Get(endpoints).Expect(http.StatusOK).Get("webhooks.0")
	rig.Has(t, listed, rig.JSON{"id": hook.ID, "is_active": false, "disabled_reason": "user", "deliveries_attempted": 1})
	assert.NotZero(t, listed.Get("disabled_at").Time())
	rig.Has(t, c.TryPublish(sale).Expect(http.StatusAccepted), rig.JSON{"matched": 0})
	assert.Len(t, rx.Requests(), 1)
}

func TestAnEndpointListsItsLastHundredDeliveries(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c := newCustomer(pr)
	hook := c.Subscribe(pr.Receiver().URL)
	events := c.PublishMany(101)
	c.Await(endpoints+"/"+hook.ID+"/deliveries", rig.JSON{"deliveries.#": 100, "deliveries.0.event_id": events[100], "deliveries.99.event_id": events[1]})
}
