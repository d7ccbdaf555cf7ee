package bench

import (
	"context"
	"time"
)

// measureIdle reads the CPU time of a Postrider that has worked, and now has nothing to do.
func (h *harness) measureIdle(ctx context.Context) ([]Figure, error) {
	c, err := h.subscribeHealthy(ctx, single)
	if err != nil {
		return nil, err
	}
	if _, err := c.timeOne(ctx); err != nil {
		return nil, err
	}
	if err := sleepUntil(ctx, time.Now().Add(h.Duration/2)); err != nil {
		return nil, err
	}
	usage, err := watchUsage(h.deployment.parentPID, func() error { return sleepUntil(ctx, time.Now().Add(2*h.Duration)) })
	share := usage.without(loadProcess).CPUSeconds / (2 * h.Duration).Seconds()
	return []Figure{inPercent("of one core, for the services, Postgres and Redis", share).atMost(1)}, err
}
