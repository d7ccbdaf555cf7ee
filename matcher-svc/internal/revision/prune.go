package revision

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
)

const (
	// keep is how long a source is remembered after its last event. If it returns, its number is still higher, being a key.
	keep      = 45 * 24 * time.Hour
	pruneRest = time.Hour
	pruneStep = 1000
	stepPause = 10 * time.Millisecond
)

// Pruner returns a component that forgets the sources that have gone quiet. Between passes it only looks at the clock.
func Pruner(db *postgres.DB, now func() time.Time, log *zap.Logger) func(context.Context) error {
	var last time.Time
	return loop.Every(time.Second, log, "prune sources", func(ctx context.Context) error {
		horizon := now().Add(-keep)
		if horizon.Sub(last).Abs() < pruneRest {
			return nil
		}
		if err := prune(ctx, db, horizon); err != nil {
			return err
		}
		last = horizon
		return nil
	})
}

func prune(ctx context.Context, db *postgres.DB, horizon time.Time) error {
	for {
		pruned, err := db.Exec(ctx, `
			DELETE FROM sources WHERE source = ANY (ARRAY(
				SELECT source FROM sources WHERE seen_at < $1 ORDER BY seen_at LIMIT $2 FOR UPDATE SKIP LOCKED
			))`, horizon, pruneStep)
		if err != nil {
			return fmt.Errorf("prune sources: %w", err)
		}
		if pruned < pruneStep || !loop.Sleep(ctx, stepPause) {
			return ctx.Err()
		}
	}
}
