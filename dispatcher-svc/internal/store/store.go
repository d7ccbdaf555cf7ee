// Package store owns the dispatcher's tables, which are the truth about every
// delivery. Each change is one statement over a set, and is conditional on the
// state that it expects, so it is safe to repeat and safe to race.
package store

import (
	"context"
	"embed"
	"fmt"

	"github.com/postrider-dev/postrider/internal/postgres"
)

//go:embed migrations
var migrations embed.FS

// Migrations creates the store's tables. The outbox's must have run first.
func Migrations() postgres.Migrations {
	return postgres.Migrations{Owner: "dispatcher", Files: migrations}
}

// Store reads and changes deliveries.
type Store struct{ *postgres.DB }

// FeedPosition returns how far the change feed has been applied to queued deliveries.
func (s Store) FeedPosition(ctx context.Context) (position int64, err error) {
	if err := s.Get(ctx, &position, `SELECT position FROM feed_position`); err != nil {
		return 0, fmt.Errorf("read the feed position: %w", err)
	}
	return position, nil
}

// AdvanceFeedPosition never moves the position back, so replicas may call it in any order.
func (s Store) AdvanceFeedPosition(ctx context.Context, position int64) error {
	if _, err := s.Exec(ctx, `UPDATE feed_position SET position = $1 WHERE position < $1`, position); err != nil {
		return fmt.Errorf("save the feed position: %w", err)
	}
	return nil
}

// HasOldReplicas reports whether a dispatcher of the first release is connected to the database. Those poll every second.
func (s Store) HasOldReplicas(ctx context.Context) (connected bool, err error) {
	err = s.Get(ctx, &connected, `
		SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'postrider-dispatcher')`)
	if err != nil {
		return false, fmt.Errorf("look for replicas of the first release: %w", err)
	}
	return connected, nil
}
