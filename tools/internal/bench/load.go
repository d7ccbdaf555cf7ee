package bench

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/upload"
)

// stallTimeout is how long deliveries may stop arriving before the rest count as missing.
const stallTimeout = 30 * time.Second

// load publishes events and tracks their deliveries, for every scenario and for the baseline.
type load struct {
	client   *client.Client
	renderer renderer
	tracker  *tracker
	// insert, if set, takes the place of publishing: it commits the events to a relay's table.
	insert func(ctx context.Context, first int) error
}

// run publishes for the duration, then waits until the receiver has everything.
func (l load) run(ctx context.Context, duration time.Duration) (counts, error) {
	group, sending := errgroup.WithContext(ctx)
	// A request under way at the end is finished, so that its events are known to be accepted.
	running, cancel := context.WithTimeout(sending, duration)
	defer cancel()
	senders := publishers
	if l.renderer.subjects > 0 {
		senders = 1 // requests have an order only if each is sent after the last was answered
	}
	for range senders {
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

// publish waits and tries again for as long as Postrider says to slow down.
func (l load) publish(ctx context.Context, first int) error {
	if l.insert != nil {
		return l.insert(ctx, first)
	}
	_, err := callPatiently(ctx, l.client, http.MethodPost, l.renderer.path, l.renderer.request(first))
	return err
}

// offer makes one try. If that fails, the events are no longer expected.
func (l load) offer(ctx context.Context, first int) error {
	_, err := l.client.Do(ctx, http.MethodPost, l.renderer.path, l.renderer.request(first))
	if err != nil {
		l.tracker.withdraw(first, l.renderer.batch)
	}
	return err
}

// drain waits until the receiver has everything.
func (l load) drain(ctx context.Context) error {
	_, err := l.tracker.drain(ctx, stallTimeout)
	return err
}

// callPatiently repeats a request after each 429 that names a wait. Any other failure is final.
func callPatiently(ctx context.Context, c *client.Client, method, path string, body []byte) (answer []byte, err error) {
	_, err = upload.Retry{}.Do(ctx, c, func() (err error) {
		answer, err = c.Do(ctx, method, path, body)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return answer, nil
}
