package spine

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// waitAfter is the wait that Postrider recorded between an attempt and the next.
func waitAfter(attempt gjson.Result) time.Duration {
	return attempt.Get("next_attempt_at").Time().Sub(attempt.Get("finished_at").Time())
}

func TestARedirectIsAFailureAndIsNotFollowed(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, target := pr.Workspace(), pr.Receiver()
	redirect := func(status int) rig.Reply { return rig.Status(status).With("Location", target.URL) }
	ws.Subscribe(pr.Receiver(redirect(301), redirect(302), redirect(307)).URL)

	ws.AwaitDelivery(ws.Publish(`{}`), "failed", rig.JSON{"last_error_code": "http", "attempt_history.#.http_status": []int{301, 302, 307}})

	assert.Zero(t, target.Connections())
}

func TestTheStatusSettlesAnAttemptWhateverBodyFollows(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	const hugeBytes = 100 << 20
	written := make(chan int, 1)
	huge := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		total, chunk := 0, make([]byte, 64<<10)
		for ; total < hugeBytes; total += len(chunk) {
			if _, err := w.Write(chunk); err != nil {
				break
			}
		}
		written <- total
	}
	endless := func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, ".")
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	}
	// With one slot and a timeout longer than the test, a slot that is not freed stops everything.
	ws := pr.Workspace(rig.JSON{"profile": "patient"})
	ws.Subscribe(pr.Receiver(huge, endless).URL, rig.JSON{"max_concurrency": 1})

	ws.AwaitDelivery(ws.Publish(`{}`), "delivered", rig.JSON{"attempt_history.#.http_status": []int{500, 200}})
	ws.AwaitDelivery(ws.Publish(`{}`), "delivered", rig.JSON{"attempts": 1})

	assert.Less(t, <-written, hugeBytes/2)
}

func TestNoAnswerIsATimeoutOrATransportError(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	hanging, dropping := pr.Workspace(rig.JSON{"profile": "impatient"}), pr.Workspace()
	hanging.Subscribe(pr.Receiver(rig.Hang).URL)
	dropping.Subscribe(pr.Receiver(rig.Drop).URL)

	hanging.AwaitDelivery(hanging.Publish(`{}`), "failed", rig.JSON{"last_error_code": "timeout", "last_response_status": nil})
	dropping.AwaitDelivery(dropping.Publish(`{}`), "failed", rig.JSON{"last_error_code": "transport", "attempts": 3})
}

func TestRetryAfterIsACappedFloorOnTheWait(t *testing.T) {
	t.Parallel()
	failOnce := func(t *testing.T, retryAfter string) gjson.Result {
		t.Helper()
		pr := rig.Shared(t)
		ws := pr.Workspace(rig.JSON{"profile": "slow-retry"})
		ws.Subscribe(pr.Receiver(rig.Status(429).With("Retry-After", retryAfter)).URL)
		return ws.AwaitDelivery(ws.Publish(`{}`), "pending", rig.JSON{"last_response_status": 429, "waiting_for": "retry"})
	}
	for header, wait := range map[string]time.Duration{
		"120": 2 * time.Minute, "99999999999": time.Hour, "1": time.Minute, "-1": time.Minute, "abc": time.Minute,
	} {
		t.Run(header, func(t *testing.T) {
			t.Parallel()
			assert.InDelta(t, wait, waitAfter(failOnce(t, header).Get("attempt_history.0")), float64(time.Millisecond))
		})
	}
	t.Run("a date", func(t *testing.T) {
		t.Parallel()
		date := time.Now().Add(30 * time.Minute).UTC().Truncate(time.Second)
		assert.WithinDuration(t, date, failOnce(t, date.Format(http.TimeFormat)).Get("next_attempt_at").Time(), time.Millisecond)
	})
}

func TestTheStandardScheduleMakesTenAttemptsOverThreeDays(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws, rx := pr.Workspace(rig.JSON{"profile": "standard"}), pr.Receiver(rig.Status(500))
	ws.Subscribe(rx.URL)
	event := ws.Publish(`{}`)
	waits := []time.Duration{
		5 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour,
		10 * time.Hour, 14 * time.Hour, 20 * time.Hour, 24 * time.Hour,
	}

	for i := range waits {
		// The first wait is short enough to pass by itself, so the history is read and not the status.
		var due gjson.Result
		rig.Await(t, func() error {
			if due = ws.Get("/v1/webhook-deliveries").Expect(200).Get(fmt.Sprintf("deliveries.0.attempt_history.%d.next_attempt_at", i)); due.String() == "" {
				return fmt.Errorf("attempt %d has not ended", i+1)
			}
			return nil
		})
		pr.Clock.Advance(max(0, due.Time().Sub(pr.Clock.Now())))
	}

	history := ws.AwaitDelivery(event, "failed", rig.JSON{"attempts": 10, "next_attempt_at": nil}).Get("attempt_history").Array()
	require.Len(t, history, 10)
	for i, wait := range waits {
		assert.InEpsilon(t, wait, waitAfter(history[i]), 0.201, "wait %d", i+1)
		due := history[i].Get("next_attempt_at").Time().Truncate(time.Millisecond)
		assert.False(t, history[i+1].Get("started_at").Time().Before(due), "attempt %d was early", i+2)
	}
	assert.Equal(t, slices.Repeat([]string{event}, 10), rig.EventIDs(rx.Requests()))
}
