package bench

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

const slowAnswer = 200 * time.Millisecond

// measureSlowReceivers sends to many receivers, each on a port of its own, that all take their time.
func (r *rig) measureSlowReceivers(ctx context.Context) (_ []Figure, err error) {
	endpoints := make([]*receiver.Receiver, r.Receivers)
	for i := range endpoints {
		if endpoints[i], err = r.listen(false); err != nil {
			return nil, err
		}
	}
	l, err := r.gatherAudience(ctx, r.Receivers, func(n int) string { return endpoints[n].URL })
	if err != nil {
		return nil, err
	}
	for _, endpoint := range endpoints {
		endpoint.Serve(func(req *http.Request, body []byte) int {
			time.Sleep(slowAnswer)
			return l.tally.receive(req, body)
		})
	}
	name := fmt.Sprintf("%d receivers that each take %s", r.Receivers, slowAnswer)
	result, err := r.rate(ctx, l, r.Duration, name)
	return []Figure{Figure{Name: name, Value: result.PerSecond, Unit: "a second"}.atLeast(3000)}, err
}
