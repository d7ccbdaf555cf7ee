package bench

import (
	"context"
	"fmt"
	"net/http"
)

// measureWaiting shows what a dead receiver's backlog costs everyone else.
func (r *rig) measureWaiting(ctx context.Context) ([]Figure, error) {
	healthy, err := r.subscribeHealthy(ctx, fanOut)
	if err != nil {
		return nil, err
	}
	usual, err := r.rate(ctx, healthy.load, r.Duration, "the usual rate")
	if err != nil {
		return nil, err
	}
	dead, err := r.subscribe(ctx, batch)
	if err != nil {
		return nil, err
	}
	dead.endpoint.Serve(func(*http.Request, []byte) int { return http.StatusServiceUnavailable })

	var figures []Figure
	for _, waiting := range []int{r.Deliveries / 4, r.Deliveries} {
		fmt.Fprintf(r.Progress, "  queueing %d deliveries\n", waiting)
		usage, err := watchUsage(r.dev.PID, func() error {
			if err := dead.flood(ctx, waiting-dead.tally.read().expected); err != nil {
				return err
			}
			return dead.awaitCounted(ctx, waiting)
		})
		if err != nil {
			return nil, err
		}
		figures = append(figures, inMegabytes(fmt.Sprintf("the services' peak memory on the way to %d waiting", waiting), usage.services().PeakMB).atMost(mostMemory))
	}
	name := fmt.Sprintf("with %d waiting for a dead receiver", r.Deliveries)
	beside, err := r.rate(ctx, healthy.load, r.Duration, name)
	return append(figures, inPercent("of the usual rate, "+name, beside.PerSecond/usual.PerSecond).atLeast(leastKept)), err
}
