package store

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// PauseIntent is a decision to pause a subscription, unless it has changed since the epoch.
type PauseIntent struct {
	SubscriptionID string `db:"subscription_id"`
	Epoch          int64  `db:"epoch"`
	Reason         string `db:"reason"`
}

// AddPauseIntents stores intents, and keeps the first reason of any that is repeated.
func (s Store) AddPauseIntents(ctx context.Context, intents []PauseIntent) error {
	_, err := s.Exec(ctx, `INSERT INTO pause_intents (subscription_id, epoch, reason) SELECT * FROM @intents ON CONFLICT DO NOTHING`,
		postgres.Args{"intents": postgres.TableOf(intents,
			postgres.Text("subscription_id", func(i PauseIntent) string { return i.SubscriptionID }),
			postgres.Int("epoch", func(i PauseIntent) int64 { return i.Epoch }),
			postgres.Text("reason", func(i PauseIntent) string { return i.Reason }))})
	if err != nil {
		return fmt.Errorf("store pause intents: %w", err)
	}
	return nil
}

// PauseIntents returns some of the intents that are yet to be carried out.
func (s Store) PauseIntents(ctx context.Context) (intents []PauseIntent, err error) {
	if err := s.Select(ctx, &intents, `SELECT subscription_id, epoch, reason FROM pause_intents LIMIT 100`); err != nil {
		return nil, fmt.Errorf("read pause intents: %w", err)
	}
	return intents, nil
}

// DropPauseIntent forgets an intent that has been carried out.
func (s Store) DropPauseIntent(ctx context.Context, intent PauseIntent) error {
	if _, err := s.Exec(ctx, `DELETE FROM pause_intents WHERE subscription_id = $1 AND epoch = $2`, intent.SubscriptionID, intent.Epoch); err != nil {
		return fmt.Errorf("drop a pause intent: %w", err)
	}
	return nil
}
