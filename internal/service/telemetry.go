package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.uber.org/zap"
)

const (
	scrapeTimeout = 10 * time.Second
	flushTimeout  = 3 * time.Second
)

// TelemetrySettings say where a process shows its metrics and sends its traces. Both are off by default.
type TelemetrySettings struct {
	MetricsListen string `env:"METRICS_LISTEN"`
	// TracesURL takes OTLP over HTTP. Without a path it gets the standard one.
	TracesURL  string  `env:"TRACES_URL"`
	TraceRatio float64 `env:"TRACE_RATIO" envDefault:"0.01"`
}

// Telemetry serves the metrics and exports the traces of the services in one process.
type Telemetry struct {
	// MetricsAddr is where /metrics is served, if it is.
	MetricsAddr string

	log     *zap.Logger
	ratio   float64
	spans   sdktrace.SpanProcessor
	server  *http.Server
	serving sync.WaitGroup

	mu         sync.Mutex
	registries map[string]prometheus.Gatherer
}

// StartTelemetry reads TelemetrySettings from the variables.
func StartTelemetry(ctx context.Context, variables map[string]string, log *zap.Logger) (*Telemetry, error) {
	settings, err := ParseSettings[TelemetrySettings](variables)
	if err != nil {
		return nil, err
	}
	if !(settings.TraceRatio >= 0 && settings.TraceRatio <= 1) {
		return nil, errors.New("POSTRIDER_TRACE_RATIO must be from 0 to 1")
	}
	t := &Telemetry{log: log, ratio: settings.TraceRatio, registries: map[string]prometheus.Gatherer{}}
	if settings.TracesURL != "" {
		// The exporter would fall back to its default address.
		parsed, err := url.Parse(settings.TracesURL)
		if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
			return nil, errors.New("POSTRIDER_TRACES_URL is not valid; write it as http://collector:4318/v1/traces")
		}
		if parsed.Path == "" || parsed.Path == "/" {
			parsed.Path = "/v1/traces"
		}
		exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(parsed.String()))
		if err != nil {
			return nil, fmt.Errorf("POSTRIDER_TRACES_URL: %w", err)
		}
		t.spans = sdktrace.NewBatchSpanProcessor(exporter, sdktrace.WithBatchTimeout(time.Second))
	}
	if settings.MetricsListen != "" {
		if err := t.serveMetrics(settings.MetricsListen); err != nil {
			t.Stop()
			return nil, fmt.Errorf("POSTRIDER_METRICS_LISTEN: %w", err)
		}
	}
	return t, nil
}

func (t *Telemetry) serveMetrics(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	t.registries[""] = process

	routes := http.NewServeMux()
	// A liveness probe needs an answer that depends on nothing, and is given during the start too.
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		t.mu.Lock()
		all := gatherAtOnce(t.registries)
		t.mu.Unlock()
		// A gauge that needs Postgres must not take the others with it.
		promhttp.HandlerFor(all, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
	})
	t.MetricsAddr, t.server = listener.Addr().String(), &http.Server{Handler: routes, ReadHeaderTimeout: scrapeTimeout}
	t.serving.Go(func() {
		if err := t.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			t.log.Error("metrics are no longer served", zap.Error(err))
		}
	})
	return nil
}

// gatherAtOnce starts every registry's reading, so that their waits for Postgres do not add up.
func gatherAtOnce(registries map[string]prometheus.Gatherer) (all prometheus.Gatherers) {
	for _, registry := range registries {
		gather := sync.OnceValues(registry.Gather)
		go func() { _, _ = gather() }() // the caller's Gather waits for it, and gets its result
		all = append(all, prometheus.GathererFunc(gather))
	}
	return all
}

// Equip gives one run of a service its metrics and traces. They replace those of its last run.
func (t *Telemetry) Equip(name string, env Env) Env {
	name = strings.TrimSuffix(name, "-svc")
	if t.server != nil {
		registry := prometheus.NewRegistry()
		env.Metrics = prometheus.WrapRegistererWith(prometheus.Labels{"service": name}, registry)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.registries[name] = registry
	}
	if t.spans != nil {
		env.Traces = sdktrace.NewTracerProvider(
			sdktrace.WithSpanProcessor(t.spans),
			sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(t.ratio))),
			sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "postrider-"+name))))
	}
	return env
}

// Stop sends the last spans. Call it after the services have stopped.
func (t *Telemetry) Stop() {
	if t.server != nil {
		_ = t.server.Close() // only scrapes are cut off
		t.serving.Wait()
	}
	if t.spans != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := t.spans.Shutdown(ctx); err != nil {
			t.log.Warn("the last traces were not sent", zap.Error(err))
		}
	}
}
