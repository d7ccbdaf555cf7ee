package loop_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/postrider-dev/postrider/internal/loop"
)

// These tests run on synctest's simulated time, so every duration is exact.

var errDown = errors.New("down")

func TestRetryTriesAtLeastEverySecondThroughAnOutageAndLogsLittle(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		back, tries := time.Now().Add(80*time.Second), 0
		assert.True(t, loop.Retry(t.Context(), zap.New(core), "task", func(context.Context) error {
			if tries++; time.Now().Before(back) {
				return errDown
			}
			return nil
		}))
		assert.WithinDuration(t, back, time.Now(), time.Second)
		assert.InDelta(t, 105, tries, 10)
		assert.Equal(t, 3, logs.Len())
	})
}

func TestRetryGivesUpSilentlyWhenItsContextEnds(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.WarnLevel)
	ctx, stop := context.WithCancel(t.Context())
	assert.False(t, loop.Retry(ctx, zap.New(core), "task", func(context.Context) error {
		stop()
		return errDown
	}))
	assert.Zero(t, logs.Len())
}

func TestEveryRunsAtOnceAndThenAtItsInterval(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), 150*time.Second)
		defer stop()
		var runs []time.Duration
		start := time.Now()
		assert.NoError(t, loop.Every(time.Minute, zap.NewNop(), "task", func(context.Context) error {
			runs = append(runs, time.Since(start))
			return nil
		})(ctx))
		assert.Equal(t, []time.Duration{0, time.Minute, 2 * time.Minute}, runs)
		assert.Equal(t, 150*time.Second, time.Since(start))
	})
}

func TestNotificationsCountAsOneAndThePollBacksThemUp(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		notifier, start := loop.NewNotifier(), time.Now()
		notifier.Notify()
		notifier.Notify()
		assert.True(t, notifier.Wait(ctx, time.Minute))
		assert.Zero(t, time.Since(start))
		assert.True(t, notifier.Wait(ctx, time.Minute))
		assert.Equal(t, time.Minute, time.Since(start))

		notifier.Notify()
		stop()
		assert.False(t, notifier.Wait(ctx, time.Minute))
	})
}
