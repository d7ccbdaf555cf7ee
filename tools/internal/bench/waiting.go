package bench

import (
	"context"
	"fmt"
	"net/http"
)

// measureWaiting shows what a dead receiver's backlog costs everyone else.
func (h *harness) measureWaiting(ctx context.Context) ([]Figure, error) {
	healthy, err := h.subscribeHealthy(ctx, fanOut)
	if err != nil {
		return nil, err
	}
	usual, err := h.rate(ctx, healthy.load, h.Duration, "the usual rate")
	if err != nil {
		return nil, err
	}
	dead, err := h.subscribe(ctx, batch)
	if err != nil {
		return nil, err
	}
	dead.endpoint.Serve(func(*http.Request, []byte) int { return http.StatusServiceUnavailable })

	var figures []Figure
	for _, waiting := range []int{h.Deliveries / 4, h.Deliveries} {
		fmt.Fprintf(h.Progress, "  queueing %d deliveries\n", waiting)
		usage, err := watchUsage(h.deployment.parentPID, func() error {
			if err := dead.publishAll(ctx, waiting-dead.tracker.read().expected); err != nil {
				return err
			}
			return dead.awaitMetricsTotal(ctx, waiting)
		})
		if err != nil {
			return nil, err
		}
		figures = append(figures, inMegabytes(fmt.Sprintf("the services' peak memory on the way to %d waiting", waiting), usage.services().PeakMB).atMost(maxMemoryMB))
	}
	name := fmt.Sprintf("with %d waiting for a dead receiver", h.Deliveries)
	beside, err := h.rate(ctx, healthy.load, h.Duration, name)
	return append(figures, inPercent("of the usual rate, "+name, beside.PerSecond/usual.PerSecond).atLeast(minRatePercent)), err
}
