package dashboard

import (
	"cmp"
	"maps"
	"slices"

	"github.com/postrider-dev/postrider/gateway/internal/dashboard/chart"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (rc *requestContext) showMetrics() error {
	names, err := rc.names()
	if err != nil {
		return err
	}
	metrics, err := rc.metrics.GetMetrics(rc.ctx, &postriderv1.GetMetricsRequest{SubscriptionId: rc.Form.Text("subscription_id")})
	if err != nil {
		return err
	}
	usage, err := rc.deliveries.GetUsage(rc.ctx, &postriderv1.GetUsageRequest{})
	if err != nil {
		return err
	}
	hours := 24
	if rc.Form.Get("days") == "7" {
		hours *= 7
	}
	byCode, limits := metrics.GetByErrorCode(), rc.Account.GetLimits()
	codes := slices.SortedFunc(maps.Keys(byCode), func(a, b string) int { return cmp.Or(cmp.Compare(byCode[b], byCode[a]), cmp.Compare(a, b)) })
	return rc.render("metrics", content{
		"Names": names, "Metrics": metrics, "Codes": codes, "Charts": chart.Of(metrics.GetSeries(), rc.now(), hours),
		"Quotas": []quota{
			quotaOf("Active endpoints", rc.Account.GetActiveEndpoints(), limits.MaxEndpoints),
			quotaOf("Events today (UTC)", usage.GetEventsToday(), limits.MaxEventsPerDay),
		},
	})
}

type quota struct {
	Label       string
	Used, Limit int64
	Limited     bool
	// Nearly is where the meter changes colour.
	Nearly int64
}

func quotaOf(label string, used int64, limit *int64) quota {
	if limit == nil {
		return quota{Label: label, Used: used}
	}
	return quota{Label: label, Used: used, Limit: *limit, Limited: true, Nearly: *limit - *limit/5}
}
