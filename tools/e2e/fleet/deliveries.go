//go:build linux

package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// UnrecordedFor is the longest that a request can go without its record while nothing is broken.
const UnrecordedFor = 5 * time.Second

// AwaitSettled returns a workspace's deliveries by event, once every acknowledged event has one, none is
// unfinished, and the metrics agree with them.
func AwaitSettled(t *testing.T, w *rig.Workspace, name string, acknowledged []string) (deliveries map[string]gjson.Result) {
	t.Helper()
	rig.Await(t, func() error {
		metrics := w.Await("/v1/webhook-metrics", rig.JSON{}).Get("by_status")
		if metrics.Get("pending").Exists() || metrics.Get("sending").Exists() {
			return fmt.Errorf("%s is unfinished: %s", name, metrics.Raw)
		}
		listed := w.Deliveries("limit=100")
		deliveries = map[string]gjson.Result{}
		for _, delivery := range listed {
			deliveries[delivery.Get("event_id").String()] = delivery
		}
		assert.Len(t, listed, len(deliveries), "an event has two deliveries")
		for _, id := range acknowledged {
			if !deliveries[id].Exists() {
				return fmt.Errorf("%s: %s was acknowledged, and has no delivery", name, id)
			}
		}
		if counted := ByStatus(deliveries); !assert.ObjectsAreEqual(counted, metrics.Value()) {
			return fmt.Errorf("%s: the metrics are %s, and the deliveries %v", name, metrics.Raw, counted)
		}
		return nil
	})
	return deliveries
}

// ByStatus counts deliveries as the metrics do.
func ByStatus(deliveries map[string]gjson.Result) map[string]any {
	counts := map[string]any{}
	for _, delivery := range deliveries {
		so, _ := counts[delivery.Get("status").String()].(float64)
		counts[delivery.Get("status").String()] = so + 1
	}
	return counts
}
