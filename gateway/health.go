package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/postrider-dev/postrider/gateway/internal/backend"
	"github.com/postrider-dev/postrider/gateway/internal/problem"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/service"
)

const (
	// readyTimeout is shorter than the healthcheck command's, so that the command can say what is wrong.
	readyTimeout = 2 * time.Second
	// Each check runs a statement in every service, and needs no key.
	readyChecksPerSecond = 4
)

func serveHealth(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, map[string]string{"status": "ok"})
}

// readiness lets concurrent requests share a check. Over the rate they wait for the next one, so no answer is an old one.
type readiness struct {
	services *backend.Services
	checking singleflight.Group
	checks   *rate.Limiter
}

func newReadiness(services *backend.Services) *readiness {
	return &readiness{services: services, checks: rate.NewLimiter(readyChecksPerSecond, readyChecksPerSecond)}
}

func (r *readiness) check(ctx context.Context) backend.Readiness {
	found, _, _ := r.checking.Do("", func() (any, error) {
		time.Sleep(r.checks.Reserve().Delay())
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
		defer cancel()
		return r.services.Readiness(ctx), nil
	})
	return found.(backend.Readiness)
}

func (r *readiness) serveReady(w http.ResponseWriter, req *http.Request) {
	state := r.check(req.Context())
	switch failing := state.NotServing(); {
	case len(failing) > 0:
		problem.Write(w, fault.New(fault.Unavailable, "not ready: %s", strings.Join(failing, ", ")).After(time.Second))
	case !state.Redis.Serving:
		// Taking the gateway out of service would refuse events that can still be stored.
		writeJSON(w, struct {
			Status string `json:"status"`
			Detail string `json:"detail"`
		}{"degraded", state.Redis.Describe("Redis is unavailable") + ": events are accepted, and sending waits"})
	default:
		serveHealth(w, req)
	}
}

// serveStatus gives the same check service by service, and always with 200. It needs no key, since none can be checked while subscriptions-svc is down.
func (r *readiness) serveStatus(w http.ResponseWriter, req *http.Request) {
	type entry struct {
		Name  string `json:"name"`
		Ready bool   `json:"ready"`
		Cause string `json:"cause,omitempty"`
	}
	state, entries := r.check(req.Context()), []entry{{Name: "gateway", Ready: true}}
	for _, s := range state.Services {
		entries = append(entries, entry{s.Name, s.Serving, s.Cause})
	}
	if state.Redis.Serving || state.Redis.Cause != "" { // otherwise no dispatcher has answered for it
		entries = append(entries, entry{service.Redis, state.Redis.Serving, state.Redis.Cause})
	}
	writeJSON(w, map[string][]entry{"services": entries})
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the caller has gone
}

// Probe returns nil if the gateway at address, and the services behind it, are ready.
func Probe(ctx context.Context, address string, serving service.TLS) error {
	scheme := "http://"
	if serving.Self() != nil {
		scheme = "https://"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+address+"/readyz", nil)
	if err != nil {
		return err
	}
	// The default transport would go through a proxy named in the environment.
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: serving.Self()}}
	reply, err := client.Do(req)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<10))
		return fmt.Errorf("%s: %s", reply.Status, strings.TrimSpace(string(body)))
	}
	return nil
}
