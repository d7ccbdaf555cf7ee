package bench

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

const slowReceiverDelay = 200 * time.Millisecond

// measureSlowReceivers sends to many receivers, each on a port of its own, that all take their time.
func (h *harness) measureSlowReceivers(ctx context.Context) (_ []Figure, err error) {
	endpoints := make([]*receiver.Receiver, h.Receivers)
	for i := range endpoints {
		if endpoints[i], err = h.listen(false); err != nil {
			return nil, err
		}
	}
	l, err := h.importAudience(ctx, h.Receivers, func(n int) string { return endpoints[n].URL })
	if err != nil {
		return nil, err
	}
	for _, endpoint := range endpoints {
		endpoint.Serve(func(req *http.Request, body []byte) int {
			time.Sleep(slowReceiverDelay)
			return l.tracker.receive(req, body)
		})
	}
	name := fmt.Sprintf("%d receivers that each take %s", h.Receivers, slowReceiverDelay)
	result, err := h.rate(ctx, l, h.Duration, name)
	return []Figure{Figure{Name: name, Value: result.PerSecond, Unit: "a second"}.atLeast(3000)}, err
}
