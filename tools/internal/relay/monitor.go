package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/gauge"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/service"
)

const reportEvery = 5 * time.Second

// reportLag logs the lag at the start, and then unless the relay is idle.
func (r *relay) reportLag(ctx context.Context) {
	last, lastPublished := backlog{waiting: -1}, int64(0)
	report := func(ctx context.Context) error {
		now, err := r.table.backlog(ctx)
		if err != nil {
			return err
		}
		published := r.published.Load()
		if now != last || published != lastPublished {
			r.log.Info("the outbox's lag", zap.Float64("lag_seconds", now.lagSeconds), zap.Int64("waiting", now.waiting),
				zap.Int64("set_aside", now.setAside), zap.Int64("published", published-lastPublished))
		}
		last, lastPublished = now, published
		return nil
	}
	_ = loop.Every(reportEvery, r.log, "report the lag", report)(ctx) // it returns no error
}

func (r *relay) collectMetrics(env service.Env) {
	env.Collect(gauge.Queried("postrider_relay_lag_seconds", "The age of the first row that waits to be published.",
		func(ctx context.Context) (map[string]float64, error) {
			b, err := r.table.backlog(ctx)
			return map[string]float64{"": b.lagSeconds}, err
		}))
	env.Collect(gauge.Queried("postrider_relay_rows", "Rows in postrider_outbox.",
		func(ctx context.Context) (map[string]float64, error) {
			b, err := r.table.backlog(ctx)
			return map[string]float64{"waiting": float64(b.waiting), "set_aside": float64(b.setAside)}, err
		}, "state"))
	env.Collect(prometheus.NewCounterFunc(
		prometheus.CounterOpts{Name: "postrider_relay_published_total", Help: "Rows that Postrider has accepted from this relay, duplicates included."},
		func() float64 { return float64(r.published.Load()) }))
}

// serveHealth answers probes until ctx ends.
func (r *relay) serveHealth(ctx context.Context, listener net.Listener) {
	routes := http.NewServeMux()
	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	routes.HandleFunc("GET /healthz", ok)
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, req *http.Request) {
		if r.ready.Load() {
			ok(w, req)
		} else {
			http.Error(w, "the relay cannot read or publish rows; its log says why", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // only probes are cut off
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		r.log.Error("probes are no longer answered", zap.Error(err))
	}
}
