package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/lib/pq"
	"github.com/pressly/goose/v3"
)

// Migrations is one owner's goose files, in a folder named "migrations".
type Migrations struct {
	// Owner names the table that records which of them have run.
	Owner string
	Files fs.FS
}

// Migrate creates the schema and brings it up to date. Replicas that start together take turns.
func (db *DB) Migrate(ctx context.Context, sets ...Migrations) error {
	// A pool of its own, because a migration may outlast the statement timeout.
	connector, err := pq.NewConnectorConfig(db.config)
	if err != nil {
		return fmt.Errorf("configure Postgres: %w", err)
	}
	pool := sql.OpenDB(connector)
	defer pool.Close()

	turn, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	defer turn.Rollback()
	if _, err := turn.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('migrate'), hashtext($1))`, db.schema); err != nil {
		return fmt.Errorf("wait for another replica's migration: %w", err)
	}

	if _, err := pool.ExecContext(ctx, `CREATE SCHEMA IF NOT EXISTS `+pq.QuoteIdentifier(db.schema)); err != nil {
		return fmt.Errorf("create schema %s: %w", db.schema, err)
	}
	for _, set := range sets {
		if err := set.apply(ctx, pool); err != nil {
			return fmt.Errorf("migrate %s in schema %s: %w", set.Owner, db.schema, err)
		}
	}
	return nil
}

func (m Migrations) apply(ctx context.Context, pool *sql.DB) error {
	files, err := fs.Sub(m.Files, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, pool, files,
		goose.WithTableName(m.Owner+"_migrations"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
