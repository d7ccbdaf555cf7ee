package e2e_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestARedirectIsAFailureAndIsNotFollowed(t *testing.T) {
	t.Parallel()
	for _, status := range []int{301, 302, 307, 308} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			t.Parallel()
			pr := rig.Shared(t)
			ws, target := pr.Workspace(), pr.Receiver()
			ws.Subscribe(pr.Receiver(rig.Status(status).With("Location", target.URL)).URL)

			ws.AwaitDelivery(ws.Publish(`{}`), "failed", rig.JSON{"last_response_status": status, "last_error_code": "http"})
			assert.Empty(t, target.Requests())
		})
	}
}

func TestAHugeAnswerIsSettledByItsStatusAndNotRead(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	cutOff := make(chan bool, 1)
	huge := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		var err error
		megabyte := make([]byte, 1<<20)
		for i := 0; i < 100 && err == nil; i++ {
			_, err = w.Write(megabyte)
		}
		cutOff <- err != nil
	}
	ws := pr.Workspace()
	ws.Subscribe(pr.Receiver(huge, rig.Status(200)).URL, rig.JSON{"max_concurrency": 1})

	rig.Has(t, ws.AwaitDelivery(ws.Publish(`{}`), "delivered"), rig.JSON{"attempt_history.#.http_status": []int{500, 200}})
	assert.True(t, <-cutOff, "all 100 MB were read")
}

func TestAnAnswerThatNeverEndsIsSettledByItsStatusAndFreesItsSlot(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	trickle := func(w http.ResponseWriter, req *http.Request) {
		for tick := time.Tick(time.Second); req.Context().Err() == nil; {
			_, _ = w.Write([]byte{'.'})
			w.(http.Flusher).Flush()
			select {
			case <-tick:
			case <-req.Context().Done():
			}
		}
	}
	// The profile's timeout outlasts the test, so it cannot be what frees the one slot.
	ws := pr.Workspace(rig.JSON{"profile": "patient"})
	ws.Subscribe(pr.Receiver(trickle).URL, rig.JSON{"max_concurrency": 1})

	for _, event := range ws.PublishMany(3) {
		ws.AwaitDelivery(event, "delivered", rig.JSON{"attempts": 1})
	}
}

func TestEachWayOfFailingHasItsErrorCode(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]struct {
		code, profile string
		url           func(*rig.Rig) string
	}{
		"no answer":          {"timeout", "impatient", func(pr *rig.Rig) string { return pr.Receiver(rig.Hang).URL }},
		"dropped connection": {"transport", "quick", func(pr *rig.Rig) string { return pr.Receiver(rig.Drop).URL }},
		"refused connection": {"transport", "quick", func(*rig.Rig) string { return "https://" + rig.PublicAddress }},
		"unknown name":       {"dns", "quick", func(*rig.Rig) string { return "https://unknown.example.com" }},
		"certificate for another name": {"tls", "quick", func(pr *rig.Rig) string {
			name := rig.Unique("hooks") + ".example.org"
			pr.Network.Resolve(name, "127.0.0.1")
			return strings.Replace(pr.TLSReceiver().URL, "127.0.0.1", name, 1)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pr := rig.Shared(t)
			ws := pr.Workspace(rig.JSON{"profile": failure.profile})
			ws.Subscribe(failure.url(pr))
			rig.Has(t, ws.AwaitDelivery(ws.Publish(`{}`), "failed"), rig.JSON{
				"last_error_code": failure.code, "last_response_status": nil, "attempt_history.0.error_code": failure.code,
			})
		})
	}
}

func TestConnectionsAreReused(t *testing.T) {
	t.Parallel()
	const deliveries = 2000
	pr := rig.Private(t, rig.Settings{})
	ws, rx := pr.Workspace(), pr.Receiver()
	ws.Subscribe(rx.URL)
	events := ws.PublishMany(deliveries)

	assert.ElementsMatch(t, events, rig.EventIDs(rx.Await(deliveries)))
	// 32 would do, but a busy machine can leave the pool idle for long enough to close it.
	assert.LessOrEqual(t, rx.Connections(), 4*32)
}
