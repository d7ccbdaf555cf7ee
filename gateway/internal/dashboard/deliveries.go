package dashboard

import (
	"cmp"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

var statuses = []string{"pending", "sending", "held", "delivered", "failed", "cancelled"}

func (v *visit) showDeliveries() error {
	names, err := v.names()
	if err != nil {
		return err
	}
	listed, err := v.listDeliveries()
	if isRefusal(err, fault.InvalidRequest) {
		v.Form.refusal = v.explain(err)
	} else if err != nil {
		return err
	}
	f := &v.Form
	narrowly := cmp.Or(f.Text("event_id"), f.Text("subject"), f.Text("since"), f.Text("until")) != ""
	return v.render("deliveries", content{
		"Deliveries": listed.GetDeliveries(), "Next": listed.GetNextOffset(), "Names": names, "Statuses": statuses,
		"Narrowly": narrowly, "Filtered": narrowly || cmp.Or(f.Text("subscription_id"), f.Text("status"), f.Text("event_type")) != "",
	})
}

func (v *visit) listDeliveries() (*postriderv1.ListDeliveriesResponse, error) {
	f := &v.Form
	since, sinceErr := f.time("since")
	until, untilErr := f.time("until")
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return nil, err
	}
	return v.deliveries.ListDeliveries(v.ctx, &postriderv1.ListDeliveriesRequest{
		Offset: f.Get("offset"), SubscriptionId: f.Text("subscription_id"), Status: f.Text("status"),
		EventType: f.Text("event_type"), EventId: f.Text("event_id"), Subject: f.Text("subject"), Since: since, Until: until,
	})
}

func (v *visit) showDelivery() error {
	delivery, err := v.deliveries.GetDelivery(v.ctx, &postriderv1.GetDeliveryRequest{Id: v.id()})
	if err != nil {
		return err
	}
	webhook, err := v.webhooks.GetWebhook(v.ctx, &postriderv1.GetWebhookRequest{Id: delivery.GetSubscriptionId()})
	if err != nil && !isRefusal(err, fault.NotFound) { // a delivery outlives its endpoint
		return err
	}
	moving := delivery.GetStatus() == "pending" || delivery.GetStatus() == "sending"
	return v.render("delivery", content{"Delivery": delivery, "Endpoint": webhook, "Moving": moving})
}

func (v *visit) retryDelivery() error {
	_, err := v.deliveries.RetryDelivery(v.ctx, &postriderv1.RetryDeliveryRequest{Id: v.id()})
	return v.finish(err, deliveryPath(v.id()), (*visit).showDelivery)
}

func (v *visit) resolveDelivery() error {
	_, err := v.deliveries.ResolveDelivery(v.ctx, &postriderv1.ResolveDeliveryRequest{Id: v.id(), Outcome: v.Form.Get("outcome")})
	return v.finish(err, deliveryPath(v.id())+"?done=resolved", (*visit).showDelivery)
}
