package bench

import (
	"context"
	"time"
)

// measureIdle reads the CPU time of a Postrider that has worked, and now has nothing to do.
func (r *rig) measureIdle(ctx context.Context) ([]Figure, error) {
	c, err := r.subscribeHealthy(ctx, single)
	if err != nil {
		return nil, err
	}
	if _, err := c.timeOne(ctx); err != nil {
		return nil, err
	}
	if err := sleepUntil(ctx, time.Now().Add(r.Duration/2)); err != nil {
		return nil, err
	}
	usage, err := watchUsage(r.dev.PID, func() error { return sleepUntil(ctx, time.Now().Add(2*r.Duration)) })
	share := usage.without(loadProcess).CPUSeconds / (2 * r.Duration).Seconds()
	return []Figure{inPercent("of one core, for the services, Postgres and Redis", share).atMost(2)}, err
}
