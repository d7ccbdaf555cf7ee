package subscription

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// record is a subscription's whole row. Its JSON names, which store relies on, are those of the columns.
type record struct {
	Subscription

	WorkspaceID       string      `db:"workspace_id" json:"workspace_id"`
	TestMode          bool        `db:"test_mode" json:"test_mode"`
	Position          int64       `json:"position"`
	Generation        int64       `json:"generation"`
	Epoch             int64       `json:"epoch"`
	Pauses            feed.Spells `json:"pauses"`
	BackfillPosition  *int64      `db:"backfill_position" json:"backfill_position"`
	BackfillAt        *time.Time  `db:"backfill_at" json:"backfill_at"`
	SealedCredentials []byte      `db:"sealed_credentials" json:"-"`
	Removed           bool        `json:"-"`
}

const recordColumns = columns + `, workspace_id, test_mode, position, generation, epoch, pauses,
	backfill_position, backfill_at, sealed_credentials, removed_at IS NOT NULL AS removed`

// newRecord returns an enabled subscription that has neither settings nor credentials yet.
func newRecord(id string, owner auth.Caller, position int64, now time.Time) record {
	return record{
		Subscription: Subscription{ID: id, Ordinal: position, Enabled: true, CreatedAt: now.Truncate(time.Microsecond)},
		WorkspaceID:  owner.WorkspaceID, TestMode: owner.TestMode,
		Generation: position, Epoch: position,
	}
}

// lock reads one of the caller's subscriptions, which then holds until the transaction ends.
func (r *Registry) lock(ctx context.Context, caller auth.Caller, id string) (record, error) {
	var found record
	err := r.db.Get(ctx, &found, `
		SELECT `+recordColumns+` FROM subscriptions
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
