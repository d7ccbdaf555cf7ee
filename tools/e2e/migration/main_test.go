// These tests play a company that moves its subscribers in, and customers who must notice nothing.
package migration_test

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	endpoints = "/api/v1/webhooks"
	examples  = "../../../examples/"
	sale      = `{"state_fips":"06","county_fips":"037","parcel_id":"4310-022-014","sale_price_usd":840000}`
)

// customer is a workspace that uses the /api/v1 routes.
type customer struct{ *rig.Workspace }

func newCustomer(pr *rig.Rig, fields ...rig.JSON) customer {
	return customer{pr.Workspace(append([]rig.JSON{{"profile": "propraven"}}, fields...)...)}
}

func endpointBody(url, kind string, value rig.JSON) rig.JSON {
	return rig.JSON{"url": url, "event_types": []string{rig.EventType}, "filter_kind": kind, "filter_value": value}
}

// tryRegister asks for an endpoint that sale matches.
func (c customer) tryRegister(url string) rig.Answer {
	return c.Post(endpoints, endpointBody(url, "state_fips", rig.JSON{"state_fips": "06"}))
}

func (c customer) register(url string) rig.Webhook { return created(c.tryRegister(url)) }

func created(answer rig.Answer) rig.Webhook {
	record := answer.Expect(http.StatusCreated)
	id := record.Get("id").String()
	return rig.Webhook{ID: id, Secret: record.Get("secret").String(), Path: endpoints + "/" + id, Record: record}
}

// awaitLatest waits until an endpoint's newest delivery has the members, and returns it.
func (c customer) awaitLatest(hook rig.Webhook, members rig.JSON) gjson.Result {
	wanted := rig.JSON{}
	for path, value := range members {
		wanted["deliveries.0."+path] = value
	}
	return c.Await(hook.Path+"/deliveries", wanted).Get("deliveries.0")
}

func (c customer) retry(hook rig.Webhook, delivery gjson.Result) rig.Answer {
	return c.Post(hook.Path+"/deliveries/"+delivery.Get("id").String()+"/retry", "")
}
