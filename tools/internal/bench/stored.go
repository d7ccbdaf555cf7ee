package bench

import (
	"context"
	"fmt"
	"net/http"
	"time"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	// fewShare is the part of the deliveries at which reads are first timed: ten thousand of a million.
	fewShare = 100
	// Each figure for a read is the median of this many.
	readSamples = 51
	metricsPoll = 200 * time.Millisecond
	// leastKept is the share of the usual rate that a full database should keep.
	leastKept   = 80
	mostMemory  = 300
	mostSlowing = 3
)

var reads = []struct{ name, path string }{
	{"the deliveries list", "/v1/webhook-deliveries"},
	{"the metrics", "/v1/webhook-metrics"},
}

// measureStored shows what a long run and a long history cost.
func (r *rig) measureStored(ctx context.Context) ([]Figure, error) {
	c, err := r.subscribeHealthy(ctx, fanOut)
	if err != nil {
		return nil, err
	}
	early, err := r.timeReadsAt(ctx, c, r.Deliveries/fewShare)
	if err != nil {
		return nil, err
	}
	usual, err := r.rate(ctx, c.load, r.Duration, "the usual rate")
	if err != nil {
		return nil, err
	}
	long, err := r.rate(ctx, c.load, 10*r.Duration, "ten times as long")
	if err != nil {
		return nil, err
	}
	late, err := r.timeReadsAt(ctx, c, r.Deliveries)
	if err != nil {
		return nil, err
	}
	stored := fmt.Sprintf("with %d deliveries stored", c.tally.read().received)
	full, err := r.rate(ctx, c.load, r.Duration, stored)
	if err != nil {
		return nil, err
	}

	figures := []Figure{
		inPercent("of the usual rate, over ten times the run's length", long.PerSecond/usual.PerSecond).atLeast(leastKept),
		inPercent("of the usual rate, "+stored, full.PerSecond/usual.PerSecond).atLeast(leastKept),
		inMegabytes("the services' peak memory", max(long.Processes.services().PeakMB, full.Processes.services().PeakMB)).atMost(mostMemory),
	}
	for i, read := range reads {
		few := inMilliseconds(fmt.Sprintf("%s with %d deliveries stored", read.name, r.Deliveries/fewShare), early[i])
		figures = append(figures, few, inMilliseconds(read.name+" "+stored, late[i]).atMost(mostSlowing*few.Value))
	}
	return figures, nil
}

// timeReadsAt brings a customer up to a number of finished deliveries, and times each of reads.
func (r *rig) timeReadsAt(ctx context.Context, c *customer, deliveries int) ([]time.Duration, error) {
	fmt.Fprintf(r.Progress, "  storing %d deliveries\n", deliveries)
	if err := c.flood(ctx, (deliveries-c.tally.read().expected)/c.tally.subscriptions); err != nil {
		return nil, err
	}
	total, err := c.tally.drain(ctx, patience)
	if err != nil {
		return nil, err
	}
	if err := c.awaitCounted(ctx, total.received); err != nil {
		return nil, err
	}
	medians := make([]time.Duration, len(reads))
	for i, read := range reads {
		samples := make([]time.Duration, readSamples)
		for n := range samples {
			started := time.Now()
			if _, err := c.api.Do(ctx, http.MethodGet, read.path, nil); err != nil {
				return nil, err
			}
			samples[n] = time.Since(started)
		}
		medians[i] = percentile(samples, 50)
	}
	return medians, nil
}

// awaitCounted waits until the customer's metrics show that many deliveries.
func (c *customer) awaitCounted(ctx context.Context, deliveries int) error {
	var counted int64
	for grewAt := time.Now(); time.Since(grewAt) < patience; {
		metrics, err := c.api.GetMetrics(ctx, &postriderv1.GetMetricsRequest{})
		if err != nil || metrics.GetTotal() >= int64(deliveries) {
			return err
		}
		if metrics.GetTotal() > counted {
			counted, grewAt = metrics.GetTotal(), time.Now()
		}
		if err := sleepUntil(ctx, time.Now().Add(metricsPoll)); err != nil {
			return err
		}
	}
	return fmt.Errorf("the metrics show %d of %d deliveries, and have not grown for %s", counted, deliveries, patience)
}
