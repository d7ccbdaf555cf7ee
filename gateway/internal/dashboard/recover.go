package dashboard

import (
	"fmt"
	"net/url"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (v *visit) suggestRecovery() {
	if !v.Form.Has("since") {
		v.Form.Set("since", v.now().UTC().Add(-24*time.Hour).Format(inputTime))
	}
}

func (v *visit) recoverEndpoint() error {
	since, err := v.Form.time("since")
	if err != nil {
		return v.refuse(err, (*visit).showEndpoint)
	}
	statuses := []string{"failed"}
	for _, also := range []string{"pending", "held"} {
		if v.Form.Has(also) {
			statuses = append(statuses, also)
		}
	}
	reply, err := v.receivers.Recover(v.ctx, &postriderv1.RecoverRequest{Id: v.id(), Since: since, Statuses: statuses, Missing: v.Form.Has("missing")})
	done := fmt.Sprint("recovered&queued=", reply.GetQueued())
	if reply.GetContinuing() {
		done = "recovering"
	}
	return v.finish(err, "/deliveries?subscription_id="+url.QueryEscape(v.id())+"&done="+done, (*visit).showEndpoint)
}

// hurryDelivery ends a wait for a retry, by recovering the instant in which the delivery was made.
func (v *visit) hurryDelivery() error {
	delivery, err := v.deliveries.GetDelivery(v.ctx, &postriderv1.GetDeliveryRequest{Id: v.id()})
	if err != nil {
		return err
	}
	made := delivery.GetCreatedAt()
	_, err = v.receivers.Recover(v.ctx, &postriderv1.RecoverRequest{
		Id: delivery.GetSubscriptionId(), Since: made, Until: timestamppb.New(made.AsTime().Add(time.Microsecond)), Statuses: []string{"pending"},
	})
	return v.finish(err, deliveryPath(v.id()), (*visit).showDelivery)
}
