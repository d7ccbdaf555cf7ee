package metrics

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	statusDelivered = "delivered"
	statusFailed    = "failed"
)

type count struct {
	class
	Deliveries int64
}

func summarize(counts []count) *postriderv1.Metrics {
	all, byHour := newTotals(), map[int32]*totals{}
	for _, c := range counts {
		if byHour[c.Hour] == nil {
			byHour[c.Hour] = newTotals()
		}
		byHour[c.Hour].add(c)
		all.add(c)
	}

	summary := &postriderv1.Metrics{
		Total:       all.total,
		ByStatus:    all.byStatus,
		ByErrorCode: all.byErrorCode,
		SuccessRate: all.successRate(),
		LatencyMs:   all.byLatency.percentiles(),
	}
	for _, hour := range slices.Sorted(maps.Keys(byHour)) {
		t := byHour[hour]
		summary.Series = append(summary.Series, &postriderv1.MetricsHour{
			Hour:      timestamppb.New(time.Unix(int64(hour)*3600, 0)),
			Total:     t.total,
			Delivered: t.byStatus[statusDelivered],
			Failed:    t.byStatus[statusFailed],
			LatencyMs: t.byLatency.percentiles(),
		})
	}
	return summary
}

type totals struct {
	total                 int64
	byStatus, byErrorCode map[string]int64
	byLatency             histogram
}

func newTotals() *totals {
	return &totals{byStatus: map[string]int64{}, byErrorCode: map[string]int64{}, byLatency: histogram{}}
}

func (t *totals) add(c count) {
	t.total += c.Deliveries
	t.byStatus[c.Status] += c.Deliveries
	if c.ErrorCode != "" {
		t.byErrorCode[c.ErrorCode] += c.Deliveries
	}
	if c.LatencyMS > 0 {
		t.byLatency[c.LatencyMS] += c.Deliveries
	}
}

func (t *totals) successRate() *float64 {
	delivered, failed := t.byStatus[statusDelivered], t.byStatus[statusFailed]
	if delivered+failed == 0 {
		return nil
	}
	return new(float64(delivered) / float64(delivered+failed))
}

// histogram counts deliveries by the upper bound of their latency.
type histogram map[int32]int64

// percentiles uses the nearest rank. Each is unset if nothing was measured.
func (h histogram) percentiles() *postriderv1.Latency {
	var total int64
	for _, deliveries := range h {
		total += deliveries
	}
	bounds := slices.Sorted(maps.Keys(h))
	at := func(percent int64) *int64 {
		var within int64
		for _, bound := range bounds {
			if within += h[bound]; within*100 >= total*percent {
				return new(int64(bound))
			}
		}
		return nil
	}
	return &postriderv1.Latency{P50: at(50), P95: at(95), P99: at(99)}
}
