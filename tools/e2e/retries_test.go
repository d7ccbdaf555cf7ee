package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// waitAfter is the wait that followed an attempt, counted from its end.
func waitAfter(attempt gjson.Result) time.Duration {
	return attempt.Get("next_attempt_at").Time().Sub(attempt.Get("finished_at").Time())
}

func TestTheStandardScheduleMakesTenAttemptsOverThreeDays(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws, rx := pr.Workspace(rig.JSON{"profile": "standard"}), pr.Receiver(rig.Status(503))
	ws.Subscribe(rx.URL)
	event := ws.Publish(`{}`)

	waits := []time.Duration{
		5 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour,
		10 * time.Hour, 14 * time.Hour, 20 * time.Hour, 24 * time.Hour,
	}
	for i := range waits {
		var delivery gjson.Result
		rig.Await(t, func() error {
			// On a slow machine the first retry can come by itself, so the count may be higher.
			if delivery = ws.AwaitDelivery(event, "pending"); int(delivery.Get("attempts").Int()) <= i {
				return fmt.Errorf("attempt %d has not been made", i+1)
			}
			return nil
		})
		// Stop just short of the due time, so that an early attempt would show.
		due := delivery.Get("attempt_history").Array()[i].Get("next_attempt_at").Time()
		pr.Clock.Advance(max(0, due.Sub(pr.Clock.Now())-100*time.Millisecond))
	}

	history := ws.AwaitDelivery(event, "failed", rig.JSON{"attempts": 10, "next_attempt_at": nil}).Get("attempt_history").Array()
	require.Len(t, history, 10)
	for i, wait := range waits {
		assert.InEpsilon(t, wait, waitAfter(history[i]), 0.201, "wait %d", i+1)
		assert.False(t, history[i+1].Get("started_at").Time().Before(history[i].Get("next_attempt_at").Time()), "attempt %d was early", i+2)
	}
	requests := rx.Requests()
	assert.Equal(t, slices.Repeat([]string{event}, 10), rig.EventIDs(requests))
	assert.Greater(t, requests[9].Header.Get("webhook-timestamp"), requests[8].Header.Get("webhook-timestamp"), "each attempt is signed afresh")
}

func TestJitterSpreadsRetriesThatFailedTogether(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace(rig.JSON{"profile": "standard"})
	ws.Subscribe(pr.Receiver(rig.Status(503)).URL)

	waits := map[time.Duration]bool{}
	for _, event := range ws.PublishMany(5) {
		delivery := ws.AwaitDelivery(event, "pending", rig.JSON{"last_response_status": 503})
		waits[waitAfter(delivery.Get("attempt_history.0")).Round(10*time.Millisecond)] = true
	}
	assert.Greater(t, len(waits), 1)
}

func TestRetryAfterIsAFloorWithACap(t *testing.T) {
	t.Parallel()
	const scheduled = time.Minute
	for header, want := range map[string]time.Duration{
		"120":                           2 * time.Minute,
		"1":                             scheduled,
		"-1":                            scheduled,
		"abc":                           scheduled,
		"Sun, 06 Nov 1994 08:49:37 GMT": scheduled,
		"99999999999":                   time.Hour,
		"99999999999999999999999":       time.Hour,
	} {
		t.Run(header, func(t *testing.T) {
			t.Parallel()
			attempt := attemptAnsweredWithRetryAfter(t, header)
			assert.InDelta(t, want, waitAfter(attempt), float64(10*time.Millisecond))
		})
	}
	t.Run("a date", func(t *testing.T) {
		t.Parallel()
		date := time.Now().Add(20 * time.Minute).Truncate(time.Second).UTC()
		attempt := attemptAnsweredWithRetryAfter(t, date.Format(http.TimeFormat))
		assert.WithinRange(t, attempt.Get("next_attempt_at").Time(), date, date.Add(time.Second))
	})
}

func attemptAnsweredWithRetryAfter(t *testing.T, header string) gjson.Result {
	pr := rig.Shared(t)
	ws := pr.Workspace(rig.JSON{"profile": "slow-retry"})
	ws.Subscribe(pr.Receiver(rig.Status(429).With("Retry-After", header)).URL)
	return ws.AwaitDelivery(ws.Publish(`{}`), "pending", rig.JSON{"attempts": 1, "waiting_for": "retry"}).Get("attempt_history.0")
}

func TestGoneIsNotRetried(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	ws.Subscribe(pr.Receiver(rig.Status(http.StatusGone)).URL)
	rig.Has(t, ws.AwaitDelivery(ws.Publish(`{}`), "failed"), rig.JSON{"attempts": 1, "last_response_status": 410})
}
