package dashboard

import (
	"fmt"
	"net/url"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (rc *requestContext) suggestRecovery() {
	if !rc.Form.Has("since") {
		rc.Form.Set("since", rc.now().UTC().Add(-24*time.Hour).Format(inputTime))
	}
}

func (rc *requestContext) recoverEndpoint() error {
	since, err := rc.Form.time("since")
	if err != nil {
		return rc.showRefusal(err, (*requestContext).showEndpoint)
	}
	statuses := []string{"failed"}
	for _, also := range []string{"pending", "held"} {
		if rc.Form.Has(also) {
			statuses = append(statuses, also)
		}
	}
	reply, err := rc.receivers.Recover(rc.ctx, &postriderv1.RecoverRequest{Id: rc.id(), Since: since, Statuses: statuses, Missing: rc.Form.Has("missing")})
	done := fmt.Sprint("recovered&queued=", reply.GetQueued())
	if reply.GetContinuing() {
		done = "recovering"
	}
	return rc.finish(err, "/deliveries?subscription_id="+url.QueryEscape(rc.id())+"&done="+done, (*requestContext).showEndpoint)
}

// retryDeliveryNow ends a wait for a retry, by calling Recover for the microsecond in which the delivery was created.
func (rc *requestContext) retryDeliveryNow() error {
	delivery, err := rc.deliveries.GetDelivery(rc.ctx, &postriderv1.GetDeliveryRequest{Id: rc.id()})
	if err != nil {
		return err
	}
	made := delivery.GetCreatedAt()
	_, err = rc.receivers.Recover(rc.ctx, &postriderv1.RecoverRequest{
		Id: delivery.GetSubscriptionId(), Since: made, Until: timestamppb.New(made.AsTime().Add(time.Microsecond)), Statuses: []string{"pending"},
	})
	return rc.finish(err, deliveryPath(rc.id()), (*requestContext).showDelivery)
}
