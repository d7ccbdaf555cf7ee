package replay

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// recoveryPoll finds the recoveries of a replica that has stopped.
const recoveryPoll = 10 * time.Second

// postpone stores a recovery behind the others that are waiting.
func (r Replayer) postpone(ctx context.Context, job Recovery) error {
	progress, err := json.Marshal(job)
	if err != nil {
		return err
	}
	return r.Store.InTx(ctx, func(ctx context.Context) error {
		if _, err := r.Store.Exec(ctx, `INSERT INTO recoveries (progress) VALUES ($1)`, string(progress)); err != nil {
			return fmt.Errorf("store a recovery: %w", err)
		}
		r.Store.AfterCommit(ctx, r.Postponed.Notify)
		return nil
	})
}

// Run continues stored recoveries, a step of each in turn, until ctx ends.
func (r Replayer) Run(ctx context.Context) error {
	continueAll := func(ctx context.Context) error {
		for {
			if err := r.Store.InTx(ctx, r.continueOne); errors.Is(err, sql.ErrNoRows) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	return r.Postponed.Run(ctx, recoveryPoll, r.Log, "continue recoveries", continueAll)
}

// continueOne commits a step together with the progress that it made.
func (r Replayer) continueOne(ctx context.Context) error {
	var progress []byte
	err := r.Store.Get(ctx, &progress, `
		DELETE FROM recoveries WHERE id = (SELECT id FROM recoveries ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING progress`)
	if err != nil {
		return fmt.Errorf("take a recovery: %w", err)
	}
	var job Recovery
	if err := json.Unmarshal(progress, &job); err != nil {
		return fmt.Errorf("decode a recovery: %w", err)
	}
	to, err := r.Destinations.One(ctx, job.SubscriptionID)
	if err != nil || to.Removed || to.Paused {
		return err
	}
	if _, err := r.step(ctx, to, &job); err != nil || job.done() {
		return err
	}
	return r.postpone(ctx, job)
}
