package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/postrider-dev/postrider/gateway/internal/backend"
	"github.com/postrider-dev/postrider/gateway/internal/problem"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/service"
)

// readyTimeout is shorter than the healthcheck command's, so that the command can say what is wrong.
const readyTimeout = 2 * time.Second

func serveHealth(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"status":"ok"}`+"\n")
}

func readiness(services *backend.Services) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if names := services.NotServing(ctx); len(names) > 0 {
			problem.Write(w, fault.New(fault.Unavailable, "not ready: %s", strings.Join(names, ", ")).After(time.Second))
			return
		}
		// Taking the gateway out of service would refuse events that can still be stored.
		if services.CannotSchedule(ctx) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"status":"degraded","detail":"Redis is unavailable: events are accepted, and sending waits"}`+"\n")
			return
		}
		serveHealth(w, r)
	}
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
