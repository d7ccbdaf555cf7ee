package bench

import (
	"context"
	"fmt"
	"time"
)

// measureBroadcast times one large fan-out, and what it does to another workspace's events.
func (h *harness) measureBroadcast(ctx context.Context) ([]Figure, error) {
	endpoint, err := h.listen(false)
	if err != nil {
		return nil, err
	}
	l, err := h.importAudience(ctx, h.Audience, func(int) string { return endpoint.URL })
	if err != nil {
		return nil, err
	}
	endpoint.Serve(l.tracker.receive)

	var reaching time.Duration
	singles, err := h.latenciesDuring(ctx, func(ctx context.Context) (err error) {
		reaching, err = l.timeOne(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return []Figure{
		inSeconds(fmt.Sprintf("one event reaches all %d subscriptions", h.Audience), reaching),
		inMilliseconds("another workspace's single events meanwhile, p50", percentile(singles, 50)),
		inMilliseconds("another workspace's single events meanwhile, p99", percentile(singles, 99)),
	}, nil
}
