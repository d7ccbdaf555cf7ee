// Package service owns the life of a Postrider process: its settings, its gRPC
// server and clients, and stopping in order.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
)

// Env is what a service gets from whoever runs it.
type Env struct {
	Log *zap.Logger
	Now func() time.Time
	// Listener is bound already, so callers can connect while the service starts. The service closes it.
	Listener net.Listener
	// Metrics and Traces are nil when nobody collects them.
	Metrics prometheus.Registerer
	Traces  trace.TracerProvider
}

// Config holds the settings that the four services behind the gateway share.
// Every setting's variable starts with POSTRIDER_.
type Config struct {
	TLS

	PostgresURL string `env:"POSTGRES_URL,notEmpty"`
	// ServiceToken lets the services call each other's private methods.
	ServiceToken string `env:"SERVICE_TOKEN,notEmpty"`
	// SecondServiceToken is accepted too, and never sent.
	SecondServiceToken string `env:"SECOND_SERVICE_TOKEN"`
	// RedisURL is required by the dispatcher. Without it, the other services limit no rate.
	RedisURL string `env:"REDIS_URL"`
	// RedisCAFile holds the certificates that vouch for Redis, in place of the system's.
	RedisCAFile string `env:"REDIS_CA_FILE"`
	// RequestRate is what a workspace may call in a second, across all services; zero for no limit.
	RequestRate  uint `env:"REQUEST_RATE" envDefault:"100"`
	RequestBurst uint `env:"REQUEST_BURST" envDefault:"500"`
}

// OpenDatabase opens and migrates a service's schema. It waits for a Postgres that is not up yet.
func OpenDatabase(ctx context.Context, env Env, cfg Config, schema string, migrations ...postgres.Migrations) (*postgres.DB, error) {
	db, err := postgres.Open(cfg.PostgresURL, schema)
	if err != nil {
		return nil, err
	}
	if err := AwaitPostgres(ctx, env, func(ctx context.Context) error { return db.Migrate(ctx, migrations...) }); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare the database: %w", err), db.Close())
	}
	return db, nil
}

// AwaitPostgres repeats a step of the start for as long as it fails by an outage.
func AwaitPostgres(ctx context.Context, env Env, step func(context.Context) error) (err error) {
	loop.Retry(ctx, env.Log, "reach Postgres", func(ctx context.Context) error {
		if err = step(ctx); postgres.IsOutage(err) {
			return err
		}
		return nil
	})
	return cmp.Or(ctx.Err(), err)
}

// Collect adds a collector to the metrics, if anyone reads them.
func (e Env) Collect(collector prometheus.Collector) {
	if e.Metrics != nil {
		e.Metrics.MustRegister(collector)
	}
}
