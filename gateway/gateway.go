// Package gateway is Postrider's HTTP front. It turns JSON requests and the dashboard's pages into gRPC
// calls, and holds no business rule, no database and no credential of its own.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/gateway/internal/admit"
	"github.com/postrider-dev/postrider/gateway/internal/backend"
	"github.com/postrider-dev/postrider/gateway/internal/dashboard"
	"github.com/postrider-dev/postrider/gateway/internal/origin"
	"github.com/postrider-dev/postrider/gateway/internal/reference"
	"github.com/postrider-dev/postrider/gateway/internal/rest"
	"github.com/postrider-dev/postrider/internal/portal"
	"github.com/postrider-dev/postrider/internal/service"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	defaultCallTimeout = 10 * time.Second
	headerTimeout      = 10 * time.Second
	// defaultTransferTimeout lets a full batch cross a slow link.
	defaultTransferTimeout = time.Minute
	// idleTimeout outlasts a load balancer that keeps connections for 600 seconds, which would otherwise reuse a closing one.
	idleTimeout    = 620 * time.Second
	stopTimeout    = 10 * time.Second
	maxHeaderBytes = 64 << 10
)

// Config holds the gateway's settings. Every variable starts with POSTRIDER_.
type Config struct {
	service.TLS

	SubscriptionsAddr string `env:"SUBSCRIPTIONS_ADDR,notEmpty"`
	MatcherAddr       string `env:"MATCHER_ADDR,notEmpty"`
	DispatcherAddr    string `env:"DISPATCHER_ADDR,notEmpty"`
	AuditAddr         string `env:"AUDIT_ADDR,notEmpty"`
	// PublicURL is where browsers reach the gateway, if its requests do not show that.
	PublicURL origin.Public `env:"PUBLIC_URL"`
	// CallTimeout is how long a service may stay silent before the answer is 503. Zero means 10 seconds.
	CallTimeout time.Duration `env:"CALL_TIMEOUT" envDefault:"10s"`
	// TransferTimeout is how long a request may take to arrive, and its answer to leave. Zero means a minute.
	TransferTimeout time.Duration `env:"TRANSFER_TIMEOUT" envDefault:"1m"`
}

// Program describes the service as a process.
func Program() service.Program[Config] {
	return service.Program[Config]{Name: "gateway", DefaultListen: ":8080", Run: Run, Probe: Probe}
}

// Run serves HTTP on env.Listener until ctx ends, then lets the requests in progress finish.
func Run(ctx context.Context, cfg Config, env service.Env) error {
	defer env.Listener.Close()
	if cfg.CallTimeout < 0 || cfg.TransferTimeout < 0 {
		return errors.New("POSTRIDER_CALL_TIMEOUT and POSTRIDER_TRANSFER_TIMEOUT must not be negative")
	}
	callTimeout, transferTimeout := cmp.Or(cfg.CallTimeout, defaultCallTimeout), cmp.Or(cfg.TransferTimeout, defaultTransferTimeout)
	secure, err := cfg.Server()
	if err != nil {
		return err
	}
	options, err := dialOptions(cfg, env)
	if err != nil {
		return err
	}
	services, err := backend.Dial(ctx, backend.Addresses{
		Subscriptions: cfg.SubscriptionsAddr,
		Matcher:       cfg.MatcherAddr,
		Dispatcher:    cfg.DispatcherAddr,
		Audit:         cfg.AuditAddr,
	}, callTimeout, options...)
	if err != nil {
		return err
	}
	defer services.Close()

	api, err := rest.New(ctx, services, cfg.PublicURL, env.Log)
	if err != nil {
		return err
	}
	portals := portal.NewSource(services.Subscriptions, env.Now)
	pages, err := dashboard.New(services, portals, cfg.PublicURL, callTimeout, env.Now, env.Log)
	if err != nil {
		return err
	}
	admission, err := admit.New(postriderv1.NewLimitServiceClient(services.Subscriptions))
	if err != nil {
		return err
	}
	api, pages = admission.Handler(rest.KeyOf, refuseEncoded(api)), admission.Handler(dashboard.KeyOf, refuseEncoded(pages))
	routes, ready := http.NewServeMux(), newReadiness(services)
	routes.HandleFunc("GET /healthz", serveHealth)
	routes.HandleFunc("GET /readyz", ready.serveReady)
	routes.HandleFunc("GET /statusz", ready.serveStatus)
	reference.New(postriderv1.NewEventTypeServiceClient(services.Subscriptions), portals, cfg.PublicURL, env.Now, env.Log).Register(routes)
	routes.Handle("GET /.well-known/jwks.json", newKeySet(postriderv1.NewSigningKeyServiceClient(services.Subscriptions), env.Log))
	routes.Handle("GET /{$}", http.RedirectHandler(dashboard.Root, http.StatusFound))
	routes.Handle(dashboard.Root, pages)
	routes.Handle(dashboard.Root+"/", pages)
	routes.Handle("/", observed(env, api))

	return serve(ctx, env, &http.Server{
		Handler:           withSafeHeaders(withRequestID(routes)),
		TLSConfig:         secure,
		ReadHeaderTimeout: min(headerTimeout, transferTimeout),
		ReadTimeout:       transferTimeout,
		WriteTimeout:      transferTimeout + callTimeout + transferTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnContext:       admission.ConnContext,
		ConnState:         admission.ConnState,
		ErrorLog:          zap.NewStdLog(env.Log),
	})
}

// withSafeHeaders keeps answers, which hold secrets and customers' text, from being cached or taken for HTML.
func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}

func serve(ctx context.Context, env service.Env, server *http.Server) error {
	group, stopping := errgroup.WithContext(ctx)
	group.Go(func() error {
		serve := server.Serve
		if server.TLSConfig != nil {
			serve = func(listener net.Listener) error { return server.ServeTLS(listener, "", "") }
		}
		if err := serve(netutil.LimitListener(env.Listener, admit.MaxConnections)); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve HTTP: %w", err)
		}
		return nil
	})
	group.Go(func() error {
		<-stopping.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		if err := server.Shutdown(grace); err != nil {
			env.Log.Warn("cutting off the requests in progress", zap.Error(err))
			return server.Close()
		}
		return nil
	})
	return group.Wait()
}
