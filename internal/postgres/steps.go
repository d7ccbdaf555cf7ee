package postgres

import (
	"context"
	"time"

	"github.com/postrider-dev/postrider/internal/loop"
)

const (
	deleteStep = 1000
	stepPause  = 10 * time.Millisecond
)

// DeleteInSteps repeats a statement until it runs out of rows, so that other work never waits long for it.
// The statement's LIMIT is the parameter after args.
func (db *DB) DeleteInSteps(ctx context.Context, statement string, args ...any) error {
	args = append(args, deleteStep)
	for {
		deleted, err := db.Exec(ctx, statement, args...)
		if err != nil || deleted < deleteStep {
			return err
		}
		if !loop.Sleep(ctx, stepPause) {
			return ctx.Err()
		}
	}
}
