package bench

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/tools/internal/client"
)

// stallTimeout is how long deliveries may stop arriving before the rest count as missing.
const stallTimeout = 30 * time.Second

// load publishes events and tracks their deliveries, for every scenario and for the baseline.
type load struct {
	client   *client.Client
	renderer renderer
	tracker  *tracker
}

// run publishes for the duration, then waits until the receiver has everything.
func (l load) run(ctx context.Context, duration time.Duration) (counts, error) {
	group, sending := errgroup.WithContext(ctx)
	// A request under way at the end is finished, so that its events are known to be accepted.
	running, cancel := context.WithTimeout(sending, duration)
	defer cancel()
	for range publishers {
		group.Go(func() error {
			for {
				if l.tracker.awaitCapacity(running) != nil {
					return sending.Err()
				}
				if err := l.publish(sending, l.tracker.expect(l.renderer.batch)); err != nil {
					return err
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return counts{}, err
	}
	return l.tracker.drain(ctx, stallTimeout)
}

// publishAll publishes at least that many events as fast as they are accepted, however few have arrived.
func (l load) publishAll(ctx context.Context, events int) error {
	group, sending := errgroup.WithContext(ctx)
	group.SetLimit(publishers)
	for ; events > 0 && sending.Err() == nil; events -= l.renderer.batch {
		first := l.tracker.expect(l.renderer.batch)
		group.Go(func() error { return l.publish(sending, first) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// timeOne makes one request, and returns the time until its last delivery arrived.
func (l load) timeOne(ctx context.Context) (time.Duration, error) {
	started := time.Now()
	if err := l.publish(ctx, l.tracker.expect(l.renderer.batch)); err != nil {
		return 0, err
	}
	total, err := l.tracker.drain(ctx, stallTimeout)
	return total.lastArrival.Sub(started), err
}

func (l load) publish(ctx context.Context, first int) error {
	if _, err := l.client.Do(ctx, http.MethodPost, l.renderer.path, l.renderer.request(first)); err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	return nil
}
