package metrics

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/encoding/protojson"
)

func TestSummarize(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		counts []count
		want   string
	}{
		"no deliveries": {nil, `{"latencyMs": {}}`},
		"no rate or latency before an attempt ends": {
			[]count{{class{0, "pending", "", 0}, 2}},
			`{"total": "2", "byStatus": {"pending": "2"}, "latencyMs": {},
			  "series": [{"hour": "1970-01-01T00:00:00Z", "total": "2", "latencyMs": {}}]}`,
		},
		"a rate of zero is a rate": {
			[]count{{class{0, "failed", "dns", 0}, 1}},
			`{"total": "1", "byStatus": {"failed": "1"}, "byErrorCode": {"dns": "1"}, "successRate": 0, "latencyMs": {},
			  "series": [{"hour": "1970-01-01T00:00:00Z", "total": "1", "failed": "1", "latencyMs": {}}]}`,
		},
		"hours run oldest first": {
			[]count{
				{class{500_003, "pending", "timeout", 900}, 1},
				{class{500_000, "delivered", "", 10}, 3},
				{class{500_000, "failed", "timeout", 500}, 1},
			},
			`{"total": "5", "byStatus": {"delivered": "3", "failed": "1", "pending": "1"}, "byErrorCode": {"timeout": "2"},
			  "successRate": 0.75, "latencyMs": {"p50": "10", "p95": "900", "p99": "900"},
			  "series": [
			    {"hour": "2027-01-15T08:00:00Z", "total": "4", "delivered": "3", "failed": "1", "latencyMs": {"p50": "10", "p95": "500", "p99": "500"}},
			    {"hour": "2027-01-15T11:00:00Z", "total": "1", "latencyMs": {"p50": "900", "p95": "900", "p99": "900"}}]}`,
		},
	} {
		assert.JSONEq(t, c.want, protojson.Format(summarize(c.counts)), name)
	}
}

func TestPercentilesUseTheNearestRank(t *testing.T) {
	t.Parallel()
	for want, h := range map[[3]int64]histogram{
		{7, 7, 7}: {7: 1},
		{1, 2, 3}: {1: 50, 2: 45, 3: 4, 4: 1},
		{2, 3, 4}: {1: 49, 2: 45, 3: 4, 4: 2},
	} {
		got := h.percentiles()
		assert.Equal(t, want, [3]int64{got.GetP50(), got.GetP95(), got.GetP99()})
	}
}
