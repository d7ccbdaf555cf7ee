package revision

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
)

const (
	// keep is how long a source is remembered after its last event. If it returns, its number is still higher, being a key.
	keep          = 45 * 24 * time.Hour
	pruneInterval = time.Hour
)

// Pruner returns a component that forgets the sources that have gone quiet.
func Pruner(db *postgres.DB, now func() time.Time, log *zap.Logger) func(context.Context) error {
	return loop.ByClock(pruneInterval, now, log, "prune sources", func(ctx context.Context, at time.Time) error {
		return db.DeleteInSteps(ctx, `
			DELETE FROM sources WHERE source = ANY (ARRAY(
				SELECT source FROM sources WHERE seen_at < $1 ORDER BY seen_at LIMIT $2 FOR UPDATE SKIP LOCKED))`, at.Add(-keep))
	})
}
