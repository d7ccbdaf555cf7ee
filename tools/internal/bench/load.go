package bench

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/tools/internal/client"
)

// patience is how long deliveries may stop arriving before the rest count as missing.
const patience = 30 * time.Second

// load is the generator. Every scenario and the baseline use it alike.
type load struct {
	client   *client.Client
	path     string
	renderer renderer
	tally    *tally
}

// run publishes for the duration, then waits until the receiver has everything.
func (l load) run(ctx context.Context, duration time.Duration) (counts, error) {
	group, sending := errgroup.WithContext(ctx)
	// A request under way at the end is finished, so that its events are known to be accepted.
	admitting, cancel := context.WithTimeout(sending, duration)
	defer cancel()
	for range publishers {
		group.Go(func() error {
			for {
				first, err := l.tally.expect(admitting, l.renderer.batch)
				if err != nil {
					return sending.Err()
				}
				if err := l.publish(sending, first); err != nil {
					return err
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return counts{}, err
	}
	return l.tally.drain(ctx, patience)
}

// timeOne makes one request, and returns the time until its last delivery arrived.
func (l load) timeOne(ctx context.Context) (time.Duration, error) {
	first, err := l.tally.expect(ctx, l.renderer.batch)
	if err != nil {
		return 0, err
	}
	started := time.Now()
	if err := l.publish(ctx, first); err != nil {
		return 0, err
	}
	total, err := l.tally.drain(ctx, patience)
	return total.lastArrival.Sub(started), err
}

func (l load) publish(ctx context.Context, first int) error {
	if _, err := l.client.Do(ctx, http.MethodPost, l.path, l.renderer.request(first)); err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	return nil
}
