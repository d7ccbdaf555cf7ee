package bench

import (
	"context"
	"fmt"
	"net/http"
	"time"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const listingType = "bench.listed"

// listing is both a filter and the data that it alone matches. Many filters share each region.
func listing(n int) []byte { return fmt.Appendf(nil, `{"region":"r%d","listing":%d}`, n%50, n) }

// measureImport times a migration, and then a start with all of it stored.
func (h *harness) measureImport(ctx context.Context) ([]Figure, error) {
	endpoint, err := h.listen(false)
	if err != nil {
		return nil, err
	}
	endpoint.Serve(func(*http.Request, []byte) int { return http.StatusNoContent })

	importing, err := h.importSubscriptions(ctx, h.Subscriptions, func(n int) *postriderv1.ImportedSubscription {
		return &postriderv1.ImportedSubscription{Url: new(endpoint.URL + subscriptionPath(n)), Events: []string{listingType}, Filter: listing(n)}
	})
	if err != nil {
		return nil, err
	}

	fmt.Fprintln(h.Progress, "  restarting")
	if err := h.stop(); err != nil {
		return nil, err
	}
	started := time.Now()
	if err := h.start(ctx); err != nil {
		return nil, err
	}
	if err := h.checkIndexLoaded(ctx); err != nil {
		return nil, err
	}
	starting := time.Since(started)

	return []Figure{
		inSeconds("time per 100,000 imported", time.Duration(float64(importing)*100_000/float64(h.Subscriptions))).atMost(60),
		inSeconds(fmt.Sprintf("start with %d subscriptions, until a publish is answered", h.Subscriptions), starting).atMost(60),
		inMegabytes("the services' resident memory then", residentMB(int32(h.deployment.parentPID))),
	}, nil
}

// checkIndexLoaded publishes what only a fully loaded index can match.
func (h *harness) checkIndexLoaded(ctx context.Context) error {
	answer, err := h.operator.Publish(ctx, &postriderv1.PublishRequest{Type: listingType, Broadcast: true, Data: listing(h.Subscriptions - 1)})
	if err != nil {
		return fmt.Errorf("publish after the restart: %w", err)
	}
	if answer.GetMatched() != 1 {
		return fmt.Errorf("after the restart, an event meant for one subscription matched %d", answer.GetMatched())
	}
	return nil
}
