package api

import (
	"context"
	"errors"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/replay"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/idempotency"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// RetryDelivery implements postriderv1.DeliveryServiceServer.
func (s *Deliveries) RetryDelivery(ctx context.Context, req *postriderv1.RetryDeliveryRequest) (*postriderv1.Delivery, error) {
	return s.change(ctx, req.GetId(), "delivery.retried", func(ctx context.Context, record store.Record) error {
		if record.Status != delivery.Failed {
			return fault.New(fault.NotRetryable, "only a failed delivery can be retried, and this one is %s", record.Status)
		}
		return s.Replayer.Retry(ctx, record)
	})
}

// ResendDelivery implements postriderv1.DeliveryServiceServer.
func (s *Deliveries) ResendDelivery(ctx context.Context, req *postriderv1.ResendDeliveryRequest) (*postriderv1.Delivery, error) {
	return s.change(ctx, req.GetId(), "delivery.resent", func(ctx context.Context, record store.Record) error {
		if record.Status != delivery.Delivered {
			return fault.New(fault.NotRetryable, "only a delivered delivery can be resent, and this one is %s", record.Status)
		}
		// A delivery that succeeded at once left its data to the matcher, which may prune it while the new cycle waits.
		event, err := s.eventOf(ctx, record)
		switch {
		case err != nil:
			return err
		case event.Erased: // the retry refuses it as such
		case event.Data == nil:
			return replay.DataGone().Refusal
		case event.Uncopied:
			if err := s.Store.CopyData(ctx, []*delivery.Event{event}); err != nil {
				return err
			}
		}
		return s.Replayer.Retry(ctx, record)
	})
}

// SendDeliveryNow implements postriderv1.DeliveryServiceServer.
func (s *Deliveries) SendDeliveryNow(ctx context.Context, req *postriderv1.SendDeliveryNowRequest) (*postriderv1.Delivery, error) {
	return s.change(ctx, req.GetId(), "delivery.sent_now", func(ctx context.Context, record store.Record) error {
		if record.Status != delivery.Pending {
			return fault.New(fault.NotRetryable, "only a pending delivery can be sent now, and this one is %s", record.Status)
		}
		added, err := s.Replayer.SendNow(ctx, record)
		if err == nil && !added {
			return errUnchanged
		}
		return err
	})
}

// addObstacles says what would refuse or delay sending a delivery by hand.
func (s *Deliveries) addObstacles(ctx context.Context, shown *postriderv1.Delivery, record store.Record, event *delivery.Event) error {
	if record.Status == delivery.Sending || record.Status == delivery.Cancelled {
		return nil
	}
	to, err := s.Destinations.One(ctx, record.SubscriptionID)
	if err != nil {
		return err
	}
	obstacle, err := s.Replayer.ObstacleTo(ctx, record, to)
	if err != nil {
		return err
	}
	if record.Status == delivery.Delivered && event.Data == nil && !event.Erased {
		obstacle = replay.DataGone()
	}
	if obstacle != nil {
		shown.ReplayObstacle = &postriderv1.ReplayObstacle{Reason: obstacle.Reason, Detail: "a fault of ours keeps it from being sent"}
		if refusal, safe := fault.From(obstacle.Refusal); safe {
			shown.ReplayObstacle.Detail = refusal.Detail
		}
	}
	shown.CooldownUntil, err = cooldownUntil(ctx, s.Store, to, s.Now())
	return err
}

// CancelDelivery implements postriderv1.DeliveryServiceServer.
func (s *Deliveries) CancelDelivery(ctx context.Context, req *postriderv1.CancelDeliveryRequest) (*postriderv1.Delivery, error) {
	return s.change(ctx, req.GetId(), "delivery.cancelled", func(ctx context.Context, record store.Record) error {
		status, err := s.Store.CancelOne(ctx, s.Now(), store.Reason{Ref: record.Ref, Code: delivery.CodeCancelledByUser})
		if err == nil && status != delivery.Pending {
			return fault.New(fault.Conflict, "only a pending delivery can be cancelled, and this one is %s", status)
		}
		return err
	})
}

// ResolveDelivery implements postriderv1.DeliveryServiceServer.
func (s *Deliveries) ResolveDelivery(ctx context.Context, req *postriderv1.ResolveDeliveryRequest) (*postriderv1.Delivery, error) {
	return s.change(ctx, req.GetId(), "delivery.resolved", func(ctx context.Context, record store.Record) error {
		if record.Status != delivery.Held {
			return fault.New(fault.Conflict, "only a held delivery can be resolved, and this one is %s", record.Status)
		}
		if req.GetOutcome() == "retry" {
			return s.Replayer.Retry(ctx, record)
		}
		resolved, err := s.Recorder.Resolve(ctx, record, delivery.Status(req.GetOutcome()))
		if err == nil && !resolved {
			return fault.New(fault.Conflict, "the delivery is no longer held")
		}
		return err
	})
}

// errUnchanged is how a change says that it had nothing to do. The call then succeeds, and is not audited.
var errUnchanged = errors.New("nothing changed")

// change applies an audited change to one of the caller's deliveries, and returns it as that change left it.
func (s *Deliveries) change(ctx context.Context, id, action string, apply func(context.Context, store.Record) error) (*postriderv1.Delivery, error) {
	var shown []*postriderv1.Delivery
	err := s.Store.InTx(ctx, func(ctx context.Context) error {
		record, err := findDelivery(ctx, s.Store, id)
		if err != nil {
			return err
		}
		idempotency.ConcernsEvent(ctx, record.EventKey) // the answer has its subject and the kept responses
		err = apply(ctx, record)
		unchanged := errors.Is(err, errUnchanged)
		if err != nil && !unchanged {
			return err
		}
		before := record.Status
		if record, err = findDelivery(ctx, s.Store, id); err != nil {
			return err
		}
		if record.Line != "" {
			s.Store.AfterCommit(ctx, s.Recorder.LinesMoved.Notify)
		}
		if shown, err = s.present(ctx, record); err != nil || unchanged {
			return err
		}
		return audittrail.Write(ctx, s.Store.DB, auth.CallerOf(ctx), s.Now(), audittrail.Entry{
			Action: action, Target: id, TargetName: record.EventType + " " + record.EventID,
			Changes: audittrail.Changed("status", before, record.Status),
		})
	})
	if err != nil {
		return nil, err
	}
	return shown[0], nil
}
