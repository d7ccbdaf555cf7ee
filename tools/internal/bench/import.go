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
func (r *rig) measureImport(ctx context.Context) ([]Figure, error) {
	endpoint, err := r.listen(false)
	if err != nil {
		return nil, err
	}
	endpoint.Serve(func(*http.Request, []byte) int { return http.StatusNoContent })

	importing, err := r.populate(ctx, r.Subscriptions, func(n int) *postriderv1.ImportedSubscription {
		return &postriderv1.ImportedSubscription{Url: new(endpoint.URL + subscriptionPath(n)), Events: []string{listingType}, Filter: listing(n)}
	})
	if err != nil {
		return nil, err
	}

	fmt.Fprintln(r.Progress, "  restarting")
	if err := r.stop(); err != nil {
		return nil, err
	}
	started := time.Now()
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	if err := r.findLastListing(ctx); err != nil {
		return nil, err
	}
	starting := time.Since(started)

	return []Figure{
		inSeconds("time per 100,000 imported", time.Duration(float64(importing)*100_000/float64(r.Subscriptions))).atMost(60),
		inSeconds(fmt.Sprintf("start with %d subscriptions, until a publish is answered", r.Subscriptions), starting).atMost(60),
		inMegabytes("the services' resident memory then", megabytesResident(int32(r.dev.PID))),
	}, nil
}

// findLastListing publishes what only a fully loaded index can match.
func (r *rig) findLastListing(ctx context.Context) error {
	answer, err := r.operator.Publish(ctx, &postriderv1.PublishRequest{Type: listingType, Broadcast: true, Data: listing(r.Subscriptions - 1)})
	if err != nil {
		return fmt.Errorf("publish after the restart: %w", err)
	}
	if answer.GetMatched() != 1 {
		return fmt.Errorf("after the restart, an event meant for one subscription matched %d", answer.GetMatched())
	}
	return nil
}
