// Package recorder writes down how attempts ended, in batches, and schedules what follows.
package recorder

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/loop"
)

const (
	batchSize = 1000
	// linger gathers successes, which nothing waits for, into fewer commits.
	linger = 60 * time.Millisecond
)

// Report is one claimed delivery's end.
type Report struct {
	store.Outcome
	// To is the subscription as it was when the delivery was claimed, in Generation.
	To         *destination.Destination
	Generation int64
	EventType  string
	Probe      bool
	// Unsent gives the delivery back without spending an attempt. Only Queued, Claim, Probe and LeaseUntil count then.
	Unsent     bool
	LeaseUntil time.Time
	// Outstanding is shared by a claim's reports, and counts those not yet recorded.
	Outstanding *atomic.Int64
	// Recorded, if set, is called once the report and its effects are written.
	Recorded func()
}

// Recorder is the one way in which an attempt's outcome takes effect.
type Recorder struct {
	Store        store.Store
	Destinations *destination.Cache
	Schedule     *schedule.Schedule
	// PauseWanted is rung when a pause intent has committed.
	PauseWanted loop.Notifier
	Now         func() time.Time
	Log         *zap.Logger
}

// Run records reports until the channel is closed and empty. It outlasts an
// outage; if ctx ends first, the leases of what is left run out.
func (r Recorder) Run(ctx context.Context, reports <-chan Report) {
	var batch []Report
	for first := range reports {
		batch = gather(append(batch[:0], first), reports)

		var finished []int64
		for _, report := range batch {
			if report.Outstanding.Add(-1) == 0 {
				finished = append(finished, report.Claim)
			}
		}
		loop.Retry(ctx, r.Log, "record attempts", func(ctx context.Context) error {
			return r.Store.InTx(ctx, func(tx context.Context) error {
				if len(finished) > 0 {
					if err := r.Store.CloseClaims(tx, finished); err != nil {
						return err
					}
				}
				return r.Record(tx, batch)
			})
		})
		for _, report := range batch {
			if report.Recorded != nil {
				report.Recorded()
			}
		}
		clear(batch)
	}
}

// gather adds the reports that are waiting, and lingers for more unless a slot depends on the batch.
func gather(batch []Report, reports <-chan Report) []Report {
	enough := time.After(linger)
	for lingering := true; lingering && len(batch) < batchSize && batch[len(batch)-1].Recorded == nil; {
		select {
		case report, open := <-reports:
			if lingering = open; open {
				batch = append(batch, report)
			}
		case <-enough:
			lingering = false
		}
	}
	for range min(len(reports), batchSize-len(batch)) {
		batch = append(batch, <-reports)
	}
	return batch
}
