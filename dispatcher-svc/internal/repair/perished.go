package repair

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/loop"
)

const perishInterval = time.Second

// CancelExpired returns the component that cancels what waits for a superseded
// or expired event. Each claim checks for itself; this makes the effect prompt and visible.
func CancelExpired(l store.Store, now func() time.Time, log *zap.Logger) func(context.Context) error {
	return loop.Every(perishInterval, log, "cancel perished deliveries", func(ctx context.Context) error {
		for {
			if more, err := l.CancelExpired(ctx, now()); err != nil || !more {
				return err
			}
		}
	})
}
