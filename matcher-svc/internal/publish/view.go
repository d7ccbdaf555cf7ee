package publish

import (
	"context"
	"time"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/share"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
)

// CatchUp reads the changes of subscriptions, so that the next publish need not, and returns the position that it reached.
func (b *Batcher) CatchUp(ctx context.Context) (int64, error) {
	err := b.catchUp(ctx)
	return b.View.Position(), err
}

func (b *Batcher) catchUp(ctx context.Context) error { return b.withView(ctx, true, func() {}) }

// withView runs use, one caller at a time, so that nobody joins a reading of the feed that is under way. It first
// catches the view up, if that is asked for or the last try failed. Those who wait may hold every connection, so use must not touch the database.
func (b *Batcher) withView(ctx context.Context, current bool, use func()) error {
	if err := b.viewLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.viewLock.Release(1)
	if current || !b.View.Complete() {
		if err := b.View.CatchUp(ctx); err != nil {
			return err
		}
		b.loaded.Store(true)
		if b.View.HasWaiting() {
			b.rulesWaiting.Notify()
		}
		if b.View.HasErased() {
			b.erasedWaiting.Notify()
		}
	}
	use()
	return nil
}

// indexWaiting indexes the large rules that were over their workspaces' budgets, as those allow.
func (b *Batcher) indexWaiting(ctx context.Context) error {
	for b.loaded.Load() {
		var waiting map[string][]string
		if err := b.withView(ctx, false, func() { waiting = b.View.Waiting() }); err != nil || len(waiting) == 0 {
			return err
		}
		for _, ids := range waiting {
			if err := b.indexNow(ctx, ids); err != nil {
				return err
			}
		}
		if !loop.Sleep(ctx, view.RetryLarge) {
			break
		}
	}
	return ctx.Err()
}

func (b *Batcher) indexNow(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	rows, err := b.View.Fetch(ctx, ids)
	for i := 0; err == nil && i < len(rows); i++ {
		err = b.withView(ctx, false, func() { b.View.ApplyWaiting(rows[i]) })
	}
	return err
}

// dropErased empties the index of erased workspaces' subscriptions, in steps between which batches have the view.
func (b *Batcher) dropErased(ctx context.Context) error {
	for more := b.loaded.Load(); more; {
		var started time.Time
		err := b.withView(ctx, false, func() {
			started = time.Now()
			b.View.DropErased()
			more = b.View.HasErased()
		})
		if err != nil || !share.Rest(ctx, started) {
			return err
		}
	}
	return nil
}
