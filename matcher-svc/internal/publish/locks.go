package publish

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// joinMatching takes the matching lock, shared, until the context's transaction ends. It comes before reading the feed.
func joinMatching(ctx context.Context, db *postgres.DB) error {
	if _, err := db.Exec(ctx, `SELECT pg_advisory_xact_lock_shared(hashtext('matcher'), hashtext('matching'))`); err != nil {
		return fmt.Errorf("take the matching lock: %w", err)
	}
	return nil
}

// AwaitBatches returns once every event, on any replica, is either committed or yet to read the feed.
// It holds the matching lock exclusively for an instant, so call it outside a transaction.
func AwaitBatches(ctx context.Context, db *postgres.DB) error {
	if _, err := db.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('matcher'), hashtext('matching'))`); err != nil {
		return fmt.Errorf("wait for the batches under way: %w", err)
	}
	return nil
}

// withCurrentView catches the view up and runs use, one caller at a time, so that nobody joins a reading
// of the feed that is under way. Those who wait may hold every connection, so use must not touch the database.
func (b *Batcher) withCurrentView(ctx context.Context, use func()) error {
	if err := b.viewLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.viewLock.Release(1)
	if err := b.view.CatchUp(ctx); err != nil {
		return err
	}
	b.loaded.Store(true)
	use()
	return nil
}

func (b *Batcher) catchUp(ctx context.Context) error { return b.withCurrentView(ctx, func() {}) }
