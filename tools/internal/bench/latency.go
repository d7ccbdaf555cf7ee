package bench

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	hangingQueue     = 2000
	hangingReceivers = 200
	// queuedPerReceiver is more than a subscription's default concurrency.
	queuedPerReceiver = 40
)

// measureLatency times 100 events a second alone, and then beside other workspaces' hanging
// receivers and backlog. Those are not removed, so each figure includes the ones before it.
func (h *harness) measureLatency(ctx context.Context) ([]Figure, error) {
	p50, usual, err := h.latencyAlone(ctx)
	if err != nil {
		return nil, err
	}
	figures := []Figure{p50, usual.atMost(15)}

	for _, neighbour := range []struct {
		name  string
		setUp func(context.Context) error
	}{
		{fmt.Sprintf("a hanging receiver with %d queued", hangingQueue), h.addHangingReceiver},
		{fmt.Sprintf("%d hanging receivers", hangingReceivers), h.addHangingReceivers},
	} {
		fmt.Fprintln(h.Progress, "  beside", neighbour.name)
		if err := neighbour.setUp(ctx); err != nil {
			return nil, err
		}
		// Let their deliveries reach the queue before measuring.
		if err := sleepUntil(ctx, time.Now().Add(h.Duration/2)); err != nil {
			return nil, err
		}
		beside, err := h.latenciesDuring(ctx, h.waitDuration)
		if err != nil {
			return nil, err
		}
		figures = append(figures, inMilliseconds("beside "+neighbour.name+", p99", percentile(beside, 99)).atMost(2*usual.Value+5))
	}

	backlog, err := h.measureBesideBacklog(ctx)
	return append(figures, backlog...), err
}

// measureDistantLatency is the first measurement of measureLatency, with the target for distant stores.
func (h *harness) measureDistantLatency(ctx context.Context) ([]Figure, error) {
	p50, p99, err := h.latencyAlone(ctx)
	return []Figure{p50, p99.atMost(40)}, err
}

func (h *harness) latencyAlone(ctx context.Context) (p50, p99 Figure, err error) {
	latencies, err := h.latenciesDuring(ctx, h.waitDuration)
	if err != nil {
		return Figure{}, Figure{}, err
	}
	const name = "publish to receipt at 100 a second"
	return inMilliseconds(name+", p50", percentile(latencies, 50)), inMilliseconds(name+", p99", percentile(latencies, 99)), nil
}

func (h *harness) waitDuration(ctx context.Context) error {
	return sleepUntil(ctx, time.Now().Add(h.Duration))
}

func (h *harness) measureBesideBacklog(ctx context.Context) ([]Figure, error) {
	fmt.Fprintln(h.Progress, "  beside a backlog")
	busy, err := h.subscribeHealthy(ctx, batch)
	if err != nil {
		return nil, err
	}
	publishing, err := h.latenciesDuring(ctx, func(ctx context.Context) error { return busy.publishAll(ctx, h.Backlog) })
	if err != nil {
		return nil, err
	}
	draining, err := h.latenciesDuring(ctx, func(ctx context.Context) error {
		_, err := busy.tracker.drain(ctx, stallTimeout)
		return err
	})
	if err != nil {
		return nil, err
	}
	return []Figure{
		inMilliseconds(fmt.Sprintf("while %d publishers load another workspace's %d, p99", publishers, h.Backlog), percentile(publishing, 99)),
		inMilliseconds("while that backlog is sent, p99", percentile(draining, 99)).atMost(250),
	}, nil
}

func (h *harness) addHangingReceiver(ctx context.Context) error {
	c, err := h.subscribe(ctx, batch)
	if err != nil {
		return err
	}
	c.endpoint.Serve(hang)
	return c.publishAll(ctx, hangingQueue)
}

func (h *harness) addHangingReceivers(ctx context.Context) error {
	endpoint, err := h.listen(false)
	if err != nil {
		return err
	}
	endpoint.Serve(hang)
	l, err := h.importAudience(ctx, hangingReceivers, func(int) string { return endpoint.URL })
	if err != nil {
		return err
	}
	return l.publishAll(ctx, queuedPerReceiver)
}

// pacedInterval gives 100 events a second.
const pacedInterval = 10 * time.Millisecond

// latenciesDuring has a new workspace publish single events at a steady pace for as
// long as disturbance runs. It returns the time that each took to reach its receiver.
func (h *harness) latenciesDuring(ctx context.Context, disturbance func(context.Context) error) ([]time.Duration, error) {
	c, err := h.subscribe(ctx, single)
	if err != nil {
		return nil, err
	}
	s := &pacedLoad{load: c.load, arrivals: map[int]time.Time{}}
	c.endpoint.Serve(s.receive)

	warm := func(ctx context.Context) error { return sleepUntil(ctx, time.Now().Add(warmUp(h.Duration))) }
	if _, err := s.during(ctx, warm); err != nil {
		return nil, err
	}
	return s.during(ctx, disturbance)
}

// pacedLoad publishes at fixed intervals, and measures each latency from the time that the
// event was due, so that a stall shows in every event that it delays.
type pacedLoad struct {
	load

	mu       sync.Mutex
	arrivals map[int]time.Time // the first, by event number
}

func (s *pacedLoad) receive(r *http.Request, body []byte) int {
	now := time.Now()
	s.mu.Lock()
	if number, ok := eventNumber(body); ok && s.arrivals[number].IsZero() {
		s.arrivals[number] = now
	}
	s.mu.Unlock()
	return s.tracker.receive(r, body)
}

// during publishes at least one event, and waits until all have arrived.
func (s *pacedLoad) during(ctx context.Context, work func(context.Context) error) ([]time.Duration, error) {
	group, sending := errgroup.WithContext(ctx)
	working, finish := context.WithCancel(sending)
	dueAt := map[int]time.Time{}
	group.Go(func() error {
		for due := time.Now(); ; {
			number := s.tracker.expect(1)
			dueAt[number] = due
			group.Go(func() error { return s.publish(sending, number) })
			due = due.Add(pacedInterval)
			if sleepUntil(working, due) != nil {
				return sending.Err()
			}
		}
	})
	group.Go(func() error {
		defer finish()
		return work(sending)
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if _, err := s.tracker.drain(ctx, stallTimeout); err != nil {
		return nil, fmt.Errorf("the single events: %w", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	var latencies []time.Duration
	for number, due := range dueAt {
		latencies = append(latencies, s.arrivals[number].Sub(due))
	}
	return latencies, nil
}

func sleepUntil(ctx context.Context, t time.Time) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(t)):
		return nil
	}
}
