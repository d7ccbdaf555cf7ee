package repair

import (
	"context"
	"time"

	"github.com/postrider-dev/postrider/internal/loop"
)

const (
	sweepInterval = 2 * time.Second
	sweepPage     = 1000
	// sweepPause spaces out the pages while they find nothing wrong.
	sweepPause = 250 * time.Millisecond
)

// Sweeper checks, over and over, that each subscription's earliest pending
// delivery is in the schedule. That one check rebuilds a Redis that was flushed,
// restarted or rolled back, and restores a single lost entry.
type Sweeper struct {
	refiller *Refiller
	wake     loop.Notifier
}

// NewSweeper returns a Sweeper that repairs through the refiller.
func NewSweeper(refiller *Refiller) *Sweeper {
	return &Sweeper{refiller: refiller, wake: loop.NewNotifier()}
}

// SweepNow starts the next sweep at once.
func (s *Sweeper) SweepNow() { s.wake.Notify() }

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) error {
	return s.wake.Run(ctx, sweepInterval, s.refiller.log, "sweep the schedule", s.sweep)
}

func (s *Sweeper) sweep(ctx context.Context) error {
	for after := ""; ; {
		heads, err := s.refiller.store.Heads(ctx, after, sweepPage)
		if err != nil {
			return err
		}
		refills, err := s.refiller.schedule.Check(ctx, heads)
		if err != nil {
			return err
		}
		refilled, err := s.refiller.Refill(ctx, refills)
		if err != nil || len(heads) < sweepPage {
			return err
		}
		if after = heads[len(heads)-1].SubscriptionID; refilled < sweepPage/10 && !loop.Sleep(ctx, sweepPause) {
			return ctx.Err()
		}
	}
}
