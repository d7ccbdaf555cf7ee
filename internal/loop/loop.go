// Package loop repeats, retries and wakes background work.
// Its waits are on real time; only the work itself reads the injected clock.
package loop

import (
	"context"
	"time"

	"go.uber.org/zap"
)

const (
	firstBackoff = 25 * time.Millisecond
	lastBackoff  = time.Second
	// logEvery keeps a long outage from flooding the log.
	logEvery = 30 * time.Second
)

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
	for backoff := firstBackoff; ; backoff = min(2*backoff, lastBackoff) {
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
		if !Sleep(ctx, backoff) {
			return false
		}
	}
}

// Every returns a component that retries work until it succeeds, and repeats that after each interval.
func Every(interval time.Duration, log *zap.Logger, task string, work func(ctx context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			if !Retry(ctx, log, task, work) || !Sleep(ctx, interval) {
				return nil
			}
		}
	}
}

// ByClock is Every for work that is due when the injected clock has moved by interval, either way.
func ByClock(interval time.Duration, now func() time.Time, log *zap.Logger, task string, work func(context.Context, time.Time) error) func(context.Context) error {
	var last time.Time
	return Every(time.Second, log, task, func(ctx context.Context) error {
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
