package repair

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/gauge"
)

// OldestDue returns the metric of how long sending has been behind. It reads Postgres and not the
// schedule, and leaves out what waits by its customer's doing: a pause, a lapse or an open breaker.
func OldestDue(s store.Store, destinations *destination.Cache, now func() time.Time) prometheus.Collector {
	return gauge.Queried("postrider_oldest_due_seconds", "How long the oldest delivery that could be sent has been due.",
		func(ctx context.Context) (map[string]float64, error) {
			at := now()
			oldest := at
			for after := ""; ; {
				heads, err := s.Heads(ctx, after, sweepPage)
				if err != nil || len(heads) == 0 {
					return map[string]float64{"": at.Sub(oldest).Seconds()}, err
				}
				after = heads[len(heads)-1].SubscriptionID
				if oldest, err = earliestSendable(ctx, s, destinations, heads, oldest, at); err != nil {
					return nil, err
				}
			}
		})
}

// earliestSendable returns the earliest due time among heads that nothing holds back, or before if none is earlier.
func earliestSendable(ctx context.Context, s store.Store, destinations *destination.Cache, heads []delivery.Queued, before, now time.Time) (time.Time, error) {
	heads = slices.DeleteFunc(heads, func(head delivery.Queued) bool { return !head.DueAt.Before(before) })
	if len(heads) == 0 {
		return before, nil
	}
	ids := make([]string, len(heads))
	for i, head := range heads {
		ids[i] = head.SubscriptionID
	}
	current, err := destinations.Current(ctx, ids...)
	if err != nil {
		return before, err
	}
	health, err := s.Health(ctx, ids...)
	for _, head := range heads {
		to := current[head.SubscriptionID]
		decision := delivery.Decide(to, delivery.Facts{Generation: to.Generation, Health: health[head.SubscriptionID]}, now)
		if !to.Unknown() && !decision.Suspended() && decision.Reason != delivery.WaitCooldown && head.DueAt.Before(before) {
			before = head.DueAt
		}
	}
	return before, err
}
