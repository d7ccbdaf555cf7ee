// Package worker makes attempts. It takes leases from the schedule, claims
// their deliveries in Postgres, sends them and reports to the recorder. First
// attempts, retries, replays and tests all take this path.
package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/payload"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/recorder"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/send"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/loop"
)

// On stopping, requests in flight get drainTimeout to end, and their results recordTimeout more to be written.
const (
	drainTimeout  = 20 * time.Second
	recordTimeout = 5 * time.Second
)

// Worker is one dispatcher's sending side.
type Worker struct {
	Store        store.Store
	Destinations *destination.Cache
	Payloads     *payload.Cache
	Schedule     *schedule.Schedule
	Recorder     recorder.Recorder
	Client       *send.Client
	// Refill asks for more of a subscription's backlog. It must not block.
	Refill func(...schedule.RefillRequest)
	Meter  Meter
	Now    func() time.Time
	Log    *zap.Logger

	pool     pool
	inFlight sync.WaitGroup
	reports  chan recorder.Report
}

// Run sends until ctx ends. Then it stops claiming, drains and records.
func (w *Worker) Run(ctx context.Context) error {
	w.pool.usedBy = map[string]int{}
	w.reports = make(chan recorder.Report, slots)
	sending, stopSending := outlive(ctx, drainTimeout)
	defer stopSending()
	recording, stopRecording := outlive(ctx, drainTimeout+recordTimeout)
	defer stopRecording()

	var recorded sync.WaitGroup
	recorded.Go(func() { w.Recorder.Run(recording, w.reports) })
	for w.Schedule.Wait(ctx) {
		// A round that has begun runs to its end, so that stopping strands no claim.
		loop.Retry(ctx, w.Log, "start attempts", func(context.Context) error { return w.round(sending) })
	}

	w.inFlight.Wait()
	close(w.reports)
	recorded.Wait()
	if err := w.Schedule.Flush(recording); err != nil {
		w.Log.Warn("slots stay taken until their leases end", zap.Error(err))
	}
	return nil
}

func (w *Worker) round(ctx context.Context) error {
	leases, refills, err := w.Schedule.Claim(ctx, w.pool.load())
	w.Refill(refills...)
	if len(leases) == 0 {
		return err
	}
	wave := newWave()
	err = errors.Join(err, w.start(ctx, wave, leases))
	wave.await()
	return err
}

// outlive returns a context that ends some time after its parent.
func outlive(parent context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		loop.Sleep(ctx, by)
		cancel()
	})
	return ctx, func() {
		stop()
		cancel()
	}
}
