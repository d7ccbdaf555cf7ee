package dashboard

import (
	"github.com/postrider-dev/postrider/gateway/internal/dashboard/plain"
	"github.com/postrider-dev/postrider/internal/paging"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const recentDeliveries = 8

// endpoint is a subscription as the pages show it.
type endpoint struct {
	*postriderv1.Webhook
	State plain.State
	// Incident is the unresolved one, if there is one.
	Incident *postriderv1.Incident
	// Rate is empty until a delivery has succeeded or failed.
	Rate string
}

func (v *visit) showEndpoints() error {
	listed, err := v.webhooks.ListWebhooks(v.ctx, &postriderv1.ListWebhooksRequest{Offset: v.Form.Get("offset")})
	if err != nil {
		return err
	}
	endpoints, err := v.describe(listed.GetWebhooks()...)
	if err != nil {
		return err
	}
	return v.render("endpoints", content{"Endpoints": endpoints, "Next": listed.GetNextOffset()})
}

func (v *visit) describe(webhooks ...*postriderv1.Webhook) ([]endpoint, error) {
	ids := make([]string, len(webhooks))
	for i, webhook := range webhooks {
		ids[i] = webhook.GetId()
	}
	rates, err := v.metrics.GetSuccessRates(v.ctx, &postriderv1.GetSuccessRatesRequest{SubscriptionId: ids})
	if err != nil {
		return nil, err
	}
	unresolved, err := v.incidents.ListWorkspaceIncidents(v.ctx, &postriderv1.ListWorkspaceIncidentsRequest{Unresolved: true, Limit: new(int32(paging.MaxLimit))})
	if err != nil {
		return nil, err
	}
	incidents := map[string]*postriderv1.Incident{}
	for _, incident := range unresolved.GetIncidents() {
		incidents[incident.GetSubscriptionId()] = incident
	}

	endpoints := make([]endpoint, len(webhooks))
	for i, webhook := range webhooks {
		incident := incidents[webhook.GetId()]
		endpoints[i] = endpoint{Webhook: webhook, Incident: incident, State: plain.Endpoint(webhook, incident != nil)}
		if rate, known := rates.GetRates()[webhook.GetId()]; known {
			endpoints[i].Rate = percent(rate)
		}
	}
	return endpoints, nil
}

func (v *visit) webhook() (*postriderv1.Webhook, error) {
	return v.webhooks.GetWebhook(v.ctx, &postriderv1.GetWebhookRequest{Id: v.id()})
}

func (v *visit) showEndpoint() error {
	webhook, err := v.webhook()
	if err != nil {
		return err
	}
	described, err := v.describe(webhook)
	if err != nil {
		return err
	}
	health, err := v.receivers.GetHealth(v.ctx, &postriderv1.GetHealthRequest{Id: v.id()})
	if err != nil && !webhook.GetRetired() { // the dispatcher counts that as removed
		return err
	}
	recent, err := v.deliveries.ListDeliveries(v.ctx, &postriderv1.ListDeliveriesRequest{SubscriptionId: v.id(), Limit: new(int32(recentDeliveries))})
	if err != nil {
		return err
	}
	v.suggestRecovery()
	return v.render("endpoint", content{"Endpoint": described[0], "Health": health, "Deliveries": recent.GetDeliveries(), "Names": names(nil)})
}

func (v *visit) pauseEndpoint() error { return v.setEnabled(false, "paused") }

func (v *visit) resumeEndpoint() error { return v.setEnabled(true, "resumed") }

func (v *visit) setEnabled(enabled bool, done string) error {
	_, err := v.webhooks.UpdateWebhook(v.ctx, &postriderv1.UpdateWebhookRequest{Id: v.id(), Enabled: &enabled})
	return v.finish(err, endpointPath(v.id())+"?done="+done, (*visit).showEndpoint)
}

func (v *visit) deleteEndpoint() error {
	_, err := v.webhooks.DeleteWebhook(v.ctx, &postriderv1.DeleteWebhookRequest{Id: v.id()})
	return v.finish(err, "/endpoints?done=deleted", (*visit).showEndpoint)
}

func (v *visit) sendTest() error {
	sent, err := v.receivers.SendTest(v.ctx, &postriderv1.SendTestRequest{Id: v.id(), Confirm: true})
	return v.finish(err, deliveryPath(sent.GetDeliveryId()), (*visit).showEndpoint)
}

// names are the newest endpoints, for lists that hold only their ids.
type names []*postriderv1.Webhook

func (v *visit) names() (names, error) {
	listed, err := v.webhooks.ListWebhooks(v.ctx, &postriderv1.ListWebhooksRequest{Limit: new(int32(paging.MaxLimit))})
	return listed.GetWebhooks(), err
}

// Of returns an endpoint's URL, or else its id.
func (n names) Of(id string) string {
	for _, webhook := range n {
		if webhook.GetId() == id {
			return webhook.GetUrl()
		}
	}
	return id
}
