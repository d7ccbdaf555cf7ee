// Package service owns the life of a Postrider process: its settings, its gRPC
// server and clients, and stopping in order.
package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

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
}

// Config holds the settings that the four services behind the gateway share.
// Every setting's variable starts with POSTRIDER_.
type Config struct {
	PostgresURL string `env:"POSTGRES_URL,notEmpty"`
	// ServiceToken lets the services call each other's private methods.
	ServiceToken string `env:"SERVICE_TOKEN,notEmpty"`
}

// OpenDatabase opens and migrates a service's schema. It waits for a Postgres that is not up yet.
func OpenDatabase(ctx context.Context, env Env, cfg Config, schema string, migrations ...postgres.Migrations) (*postgres.DB, error) {
	db, err := postgres.Open(cfg.PostgresURL, schema)
	if err != nil {
		return nil, err
	}
	loop.Persist(ctx, env.Log, "reach Postgres", func(ctx context.Context) error {
		if err = db.Migrate(ctx, migrations...); postgres.IsOutage(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("prepare the database: %w", err), db.Close())
	}
	return db, nil
}
