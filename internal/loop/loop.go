// Package loop repeats, retries and wakes background work.
// Its waits are on real time; only the work itself reads the injected clock.
package loop

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.uber.org/zap"
)

// logEvery keeps a long outage from flooding the log.
const logEvery = 30 * time.Second

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Retry runs work until it succeeds, backing off between tries. It reports false if ctx ended first.
func Retry(ctx context.Context, log *zap.Logger, task string, work func(ctx context.Context) error) bool {
	var logged time.Time
	// The jitter keeps replicas from returning all at once after an outage. No wait is over a second.
	waits := backoff.ExponentialBackOff{InitialInterval: 25 * time.Millisecond, Multiplier: 2, MaxInterval: 800 * time.Millisecond, RandomizationFactor: 0.25}
	for {
		err := work(ctx)
		if err == nil {
			return true
		}
		if ctx.Err() != nil {
			return false
		}
		if time.Since(logged) > logEvery {
			log.Warn("background work failed and will be retried", zap.String("task", task), zap.Error(err))
			logged = time.Now()
		}
		if !Sleep(ctx, waits.NextBackOff()) {
			return false
		}
	}
}

// Outlive returns a context that ends some time after its parent, for work that must finish what it has begun.
func Outlive(parent context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		Sleep(ctx, by)
		cancel()
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// Every returns a component that retries work until it succeeds, and repeats that once in each interval.
func Every(interval time.Duration, log *zap.Logger, task string, work func(ctx context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			if !Retry(ctx, log, task, work) || !Sleep(ctx, untilTick(interval)) {
				return nil
			}
		}
	}
}

// untilTick returns the time until the next multiple of interval. Loops that poll at
// the same instants wake an idle process once, which is most of what a poll costs.
func untilTick(interval time.Duration) time.Duration {
	return interval - time.Duration(time.Now().UnixNano())%interval
}

// ByClock is Every for work that is due when the injected clock has moved by interval, either way.
func ByClock(interval time.Duration, now func() time.Time, log *zap.Logger, task string, work func(context.Context, time.Time) error) func(context.Context) error {
	var last time.Time
	return Every(2*time.Second, log, task, func(ctx context.Context) error {
		at := now()
		if at.Sub(last).Abs() < interval {
			return nil
		}
		if err := work(ctx, at); err != nil {
			return err
		}
		last = at
		return nil
	})
}
