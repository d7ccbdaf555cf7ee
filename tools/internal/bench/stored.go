package bench

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

const (
	// Reads are first timed with Deliveries/earlyReadDivisor stored.
	earlyReadDivisor = 100
	// Each figure for a read is the median of this many.
	readSamples = 51
	// minRatePercent is the share of the usual rate that a full database should keep.
	minRatePercent  = 80
	maxMemoryMB     = 300
	maxReadSlowdown = 3
)

var reads = []struct{ name, path string }{
	{"the deliveries list", "/v1/webhook-deliveries"},
	{"the metrics", "/v1/webhook-metrics"},
}

// measureStored shows what a long run and a long history cost.
func (h *harness) measureStored(ctx context.Context) ([]Figure, error) {
	c, err := h.subscribeHealthy(ctx, fanOut)
	if err != nil {
		return nil, err
	}
	early, err := h.timeReadsAt(ctx, c, h.Deliveries/earlyReadDivisor)
	if err != nil {
		return nil, err
	}
	usual, err := h.rate(ctx, c.load, h.Duration, "the usual rate")
	if err != nil {
		return nil, err
	}
	long, err := h.rate(ctx, c.load, 10*h.Duration, "ten times as long")
	if err != nil {
		return nil, err
	}
	late, err := h.timeReadsAt(ctx, c, h.Deliveries)
	if err != nil {
		return nil, err
	}
	stored := fmt.Sprintf("with %d deliveries stored", c.tracker.read().received)
	full, err := h.rate(ctx, c.load, h.Duration, stored)
	if err != nil {
		return nil, err
	}

	figures := []Figure{
		inPercent("of the usual rate, over ten times the run's length", long.PerSecond/usual.PerSecond).atLeast(minRatePercent),
		inPercent("of the usual rate, "+stored, full.PerSecond/usual.PerSecond).atLeast(minRatePercent),
		inMegabytes("the services' peak memory", max(long.Processes.services().PeakMB, full.Processes.services().PeakMB)).atMost(maxMemoryMB),
	}
	for i, read := range reads {
		few := inMilliseconds(fmt.Sprintf("%s with %d deliveries stored", read.name, h.Deliveries/earlyReadDivisor), early[i])
		figures = append(figures, few, inMilliseconds(read.name+" "+stored, late[i]).atMost(maxReadSlowdown*few.Value))
	}
	return figures, nil
}

// timeReadsAt brings a customer up to a number of finished deliveries, and times each of reads.
func (h *harness) timeReadsAt(ctx context.Context, c *customer, deliveries int) ([]time.Duration, error) {
	fmt.Fprintf(h.Progress, "  storing %d deliveries\n", deliveries)
	if err := c.deliver(ctx, (deliveries-c.tracker.read().expected)/c.tracker.subscriptions); err != nil {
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
