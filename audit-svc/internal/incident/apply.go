package incident

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/cause"
	"github.com/postrider-dev/postrider/internal/request"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Decode reads a row of the incidents topic, and refuses one that Postgres could not store.
func Decode(payload []byte) ([]*peerv1.IncidentChange, error) {
	var row peerv1.IncidentChanges
	if err := proto.Unmarshal(payload, &row); err != nil {
		return nil, err
	}
	return row.GetChanges(), request.CheckValues(&row)
}

// Apply stores changes together with their notices. Changes may come in any order, and more than once.
func (s *Service) Apply(ctx context.Context, changes []*peerv1.IncidentChange) error {
	// Every transaction locks incidents in the order of their ids, which is also that of their age.
	slices.SortStableFunc(changes, func(a, b *peerv1.IncidentChange) int { return strings.Compare(a.GetIncidentId(), b.GetIncidentId()) })
	return s.DB.InTx(ctx, func(ctx context.Context) error {
		for _, change := range changes {
			apply := s.open
			if change.GetResolved() {
				apply = s.resolve
			}
			// No row means that the change was known already.
			if err := apply(ctx, change); err != nil && !errors.Is(err, sql.ErrNoRows) {
				return fmt.Errorf("change incident %s: %w", change.GetIncidentId(), err)
			}
		}
		return nil
	})
}

// open stores a new incident. It reopens an existing one when its subscription is paused, so that the customer is notified.
func (s *Service) open(ctx context.Context, change *peerv1.IncidentChange) error {
	id, at := change.GetIncidentId(), change.GetAt().AsTime()
	var resolvedAt sql.NullTime
	err := s.DB.Get(ctx, &resolvedAt, `
		INSERT INTO incidents AS i (id, workspace_id, subscription_id, cause, error_code, http_status, opened_at, review_at)
		VALUES ($1, $2, $3, $4, nullif($5, ''), nullif($6, 0), $7, $8)
		ON CONFLICT (id) DO UPDATE SET (cause, error_code, http_status, opened_at, acknowledged_at) =
			(excluded.cause, excluded.error_code, excluded.http_status, coalesce(i.opened_at, excluded.opened_at), NULL)
		WHERE i.opened_at IS NULL OR excluded.cause = ANY($9) AND i.ended_at IS NULL AND (i.cause <> excluded.cause OR i.acknowledged_at < $7)
		RETURNING resolved_at`,
		id, change.GetWorkspaceId(), change.GetSubscriptionId(), change.GetCause(), change.GetErrorCode(), change.GetHttpStatus(), at, at.Add(day),
		cause.Pausing())
	if err != nil {
		return err
	}
	if err := s.notify(ctx, id, opened, at); err != nil || !resolvedAt.Valid {
		return err
	}
	return s.notify(ctx, id, resolved, resolvedAt.Time)
}

// resolve leaves the notice to open if the opening has not arrived, so that the opening is always notified first.
func (s *Service) resolve(ctx context.Context, change *peerv1.IncidentChange) error {
	id, at := change.GetIncidentId(), change.GetAt().AsTime()
	var hasOpened bool
	err := s.DB.Get(ctx, &hasOpened, `
		INSERT INTO incidents AS i (id, workspace_id, subscription_id, resolved_at, ended_at) VALUES ($1, $2, $3, $4, $4)
		ON CONFLICT (id) DO UPDATE SET resolved_at = $4, ended_at = $4 WHERE i.resolved_at IS NULL
		RETURNING opened_at IS NOT NULL`,
		id, change.GetWorkspaceId(), change.GetSubscriptionId(), at)
	if err != nil || !hasOpened {
		return err
	}
	return s.notify(ctx, id, resolved, at)
}
