package subscription

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// record is a subscription with all that a change may touch.
type record struct {
	Subscription

	Generation        int64
	Epoch             int64
	Pauses            feed.Spells
	SealedCredentials []byte `db:"sealed_credentials"`
}

// lock reads one of the caller's subscriptions, which then holds until the transaction ends.
func (r *Registry) lock(ctx context.Context, caller auth.Caller, id string) (record, error) {
	var found record
	err := r.db.Get(ctx, &found, `
		SELECT `+columns+`, generation, epoch, pauses, sealed_credentials FROM subscriptions
		WHERE workspace_id = $1 AND test_mode = $2 AND removed_at IS NULL AND id = $3
		FOR NO KEY UPDATE`,
		caller.WorkspaceID, caller.TestMode, id)
	if errors.Is(err, sql.ErrNoRows) {
		return found, fault.Missing("webhook", id)
	} else if err != nil {
		return found, fmt.Errorf("lock a subscription: %w", err)
	}
	return found, nil
}

// save writes a locked record back, at a position from feed.Write.
func (r *Registry) save(ctx context.Context, s record, position int64) error {
	_, err := r.db.Exec(ctx, `
		UPDATE subscriptions SET position = $2, generation = $3, epoch = $4,
			url = $5, events = $6, description = $7, rate_limit = $8, max_concurrency = $9,
			signature = $10, sealed_credentials = $11, header_names = $12, public_key = $13,
			enabled = $14, disabled_reason = $15, pauses = $16
		WHERE id = $1`,
		s.ID, position, s.Generation, s.Epoch,
		s.URL, s.Events, s.Description, s.RateLimit, s.MaxConcurrency,
		s.Signature, s.SealedCredentials, s.HeaderNames, s.PublicKey,
		s.Enabled, s.DisabledReason, s.Pauses)
	if err != nil {
		return fmt.Errorf("change a subscription: %w", err)
	}
	return nil
}

// reseal edits a record's credentials, and seals them with the newest key.
func (r *Registry) reseal(s *record, edit func(*peerv1.Credentials)) (err error) {
	var credentials peerv1.Credentials
	if err := r.keys.OpenMessage(s.SealedCredentials, s.ID, &credentials); err != nil {
		return fmt.Errorf("open the credentials of %s: %w", s.ID, err)
	}
	edit(&credentials)
	s.SealedCredentials, err = r.keys.SealMessage(&credentials, s.ID)
	return err
}
