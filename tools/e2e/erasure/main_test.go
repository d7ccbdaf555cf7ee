// These tests erase workspaces, events and subjects, and then search every table and Redis for what was erased.
package erasure_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var (
	keeping   = rig.JSON{"keep_responses": true}
	pulled    = rig.JSON{"url": nil, "destination": rig.JSON{"type": "pull"}}
	broadcast = rig.JSON{"workspace_id": nil, "broadcast": true}
)

// saying answers with a status and a body.
func saying(status int, body string) rig.Reply {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) // the test sees a failure as a missing response
	}
}

// postponing fails, and puts the next attempt off for longer than any test.
func postponing(body string) rig.Reply { return saying(503, body).With("Retry-After", "3600") }

// after holds each request until open is called, and then gives the reply.
func after(reply rig.Reply) (held rig.Reply, open func()) {
	gate, open := rig.Gate()
	return func(w http.ResponseWriter, req *http.Request) {
		gate(w, req)
		reply(w, req)
	}, open
}

func holding(text string) string { return fmt.Sprintf(`{"note":%q}`, text) }

func pathOf(delivery gjson.Result) string {
	return "/v1/webhook-deliveries/" + delivery.Get("id").String()
}

// once returns a client whose calls have a new Idempotency-Key, so that their answers are stored.
func once(c rig.Client) rig.Client { return c.With("Idempotency-Key", rig.Unique("key")) }

// awaitHeld waits until each of the places holds the text, so that finding it nowhere afterwards means something.
func awaitHeld(t *testing.T, pr *rig.PrivateRig, text string, places ...string) {
	t.Helper()
	rig.Await(t, func() error {
		found := pr.Holding(text)
		var errs []error
		for _, place := range places {
			if !slices.Contains(found, place) {
				errs = append(errs, fmt.Errorf("%s lacks the text, which is in %v", place, found))
			}
		}
		return errors.Join(errs...)
	})
}
