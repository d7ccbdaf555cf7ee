package bench

import (
	"context"
	"fmt"
	"time"
)

const (
	hangingQueue     = 2000
	hangingReceivers = 200
	// queuedEach is more than a subscription's default concurrency.
	queuedEach = 40
)

// measureLatency times a steady trickle of events alone, and then beside each kind of bad neighbour.
// The neighbours stay, so each figure includes the ones before it.
func (r *rig) measureLatency(ctx context.Context) ([]Figure, error) {
	wait := func(ctx context.Context) error { return sleepUntil(ctx, time.Now().Add(r.Duration)) }
	alone, err := r.latenciesDuring(ctx, wait)
	if err != nil {
		return nil, err
	}
	usual := inMilliseconds("publish to receipt at 100 a second, p99", percentile(alone, 99)).atMost(20)
	figures := []Figure{inMilliseconds("publish to receipt at 100 a second, p50", percentile(alone, 50)), usual}

	for _, neighbour := range []struct {
		name    string
		arrange func(context.Context) error
	}{
		{fmt.Sprintf("a hanging receiver with %d queued", hangingQueue), r.hangOne},
		{fmt.Sprintf("%d hanging receivers", hangingReceivers), r.hangMany},
	} {
		fmt.Fprintln(r.Progress, "  beside", neighbour.name)
		if err := neighbour.arrange(ctx); err != nil {
			return nil, err
		}
		// Their deliveries are to be queued, not still arriving.
		if err := sleepUntil(ctx, time.Now().Add(r.Duration/2)); err != nil {
			return nil, err
		}
		beside, err := r.latenciesDuring(ctx, wait)
		if err != nil {
			return nil, err
		}
		figures = append(figures, inMilliseconds("beside "+neighbour.name+", p99", percentile(beside, 99)).atMost(2*usual.Value+5))
	}

	backlog, err := r.measureBesideBacklog(ctx)
	return append(figures, backlog...), err
}

func (r *rig) measureBesideBacklog(ctx context.Context) ([]Figure, error) {
	fmt.Fprintln(r.Progress, "  beside a backlog")
	busy, err := r.subscribeHealthy(ctx, batch)
	if err != nil {
		return nil, err
	}
	flooding, err := r.latenciesDuring(ctx, func(ctx context.Context) error { return busy.flood(ctx, r.Backlog) })
	if err != nil {
		return nil, err
	}
	draining, err := r.latenciesDuring(ctx, func(ctx context.Context) error {
		_, err := busy.tally.drain(ctx, patience)
		return err
	})
	if err != nil {
		return nil, err
	}
	return []Figure{
		inMilliseconds(fmt.Sprintf("while %d publishers load another workspace's %d, p99", publishers, r.Backlog), percentile(flooding, 99)),
		inMilliseconds("while that backlog is sent, p99", percentile(draining, 99)).atMost(250),
	}, nil
}

func (r *rig) hangOne(ctx context.Context) error {
	c, err := r.subscribe(ctx, batch)
	if err != nil {
		return err
	}
	c.endpoint.Serve(hang)
	return c.flood(ctx, hangingQueue)
}

func (r *rig) hangMany(ctx context.Context) error {
	endpoint, err := r.listen(false)
	if err != nil {
		return err
	}
	endpoint.Serve(hang)
	l, err := r.gatherAudience(ctx, hangingReceivers, func(int) string { return endpoint.URL })
	if err != nil {
		return err
	}
	return l.flood(ctx, queuedEach)
}
