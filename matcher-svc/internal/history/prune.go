package history

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/loop"
)

const (
	pruneStep = 1000
	stepPause = 10 * time.Millisecond
	// longestRest is the time between passes, unless the retention is short.
	longestRest = time.Minute
)

// Pruner returns a component that deletes the events past the retention.
func (h History) Pruner(log *zap.Logger) func(context.Context) error {
	return loop.ByClock(min(longestRest, h.Retention/4), h.horizon, log, "prune events", h.prune)
}

// prune goes by key, which never trails the time of acceptance, so no event goes early.
func (h History) prune(ctx context.Context, horizon time.Time) error {
	for after := int64(0); ; {
		err := h.DB.Get(ctx, &after, `
			WITH pruned AS (
				DELETE FROM events WHERE key = ANY (ARRAY(
					SELECT key FROM events WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3 FOR UPDATE SKIP LOCKED
				)) RETURNING key
			)
			SELECT coalesce(max(key), 0) FROM pruned`, after, horizon.UnixMicro(), pruneStep)
		if err != nil {
			return fmt.Errorf("prune events: %w", err)
		}
		if after == 0 || !loop.Sleep(ctx, stepPause) {
			return ctx.Err()
		}
	}
}
