package loop

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Notifier wakes one loop. Notifications made while the loop is busy count as one.
type Notifier chan struct{}

// NewNotifier returns a Notifier with no notification pending.
func NewNotifier() Notifier { return make(Notifier, 1) }

// Notify never blocks.
func (n Notifier) Notify() {
	select {
	case n <- struct{}{}:
	default:
	}
}

// Wait returns after a notification or within poll. It reports false if ctx has ended.
func (n Notifier) Wait(ctx context.Context, poll time.Duration) bool {
	select {
	case <-n:
	case <-time.After(untilTick(poll)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Run retries work until it succeeds: at once, and again after each Wait, until ctx ends.
func (n Notifier) Run(ctx context.Context, poll time.Duration, log *zap.Logger, task string, work func(context.Context) error) error {
	for {
		if !Retry(ctx, log, task, work) || !n.Wait(ctx, poll) {
			return nil
		}
	}
}

// Signal wakes every goroutine that is waiting for it. The zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Broadcast closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Awaited reports whether Next has been called since the last Broadcast.
func (s *Signal) Awaited() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next != nil
}

// Broadcast wakes those who have called Next.
func (s *Signal) Broadcast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
