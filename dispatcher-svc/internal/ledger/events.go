package ledger

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

const eventColumns = `key, id, type, audience, subject, occurred_at, data, source, revision, trace_parent, or_zero(expires_at) AS expires_at`

// Events returns those of the events that are still kept.
func (l Ledger) Events(ctx context.Context, keys ...int64) ([]*delivery.Event, error) {
	var events []*delivery.Event
	if err := l.Select(ctx, &events, `SELECT `+eventColumns+` FROM events WHERE key = ANY($1)`, pq.Array(keys)); err != nil {
		return nil, fmt.Errorf("read events: %w", err)
	}
	return events, nil
}

// EventSentTo returns the newest event with an id that has a delivery in the workspace and mode, or nil.
func (l Ledger) EventSentTo(ctx context.Context, workspaceID string, testMode bool, id string) (*delivery.Event, error) {
	return l.newestSentTo(ctx, workspaceID, testMode, `id = $3`, id)
}

// SubjectSentTo is EventSentTo for a subject.
func (l Ledger) SubjectSentTo(ctx context.Context, workspaceID string, testMode bool, subject string) (*delivery.Event, error) {
	return l.newestSentTo(ctx, workspaceID, testMode, `subject <> '' AND subject = $3`, subject)
}

func (l Ledger) newestSentTo(ctx context.Context, workspaceID string, testMode bool, condition, value string) (*delivery.Event, error) {
	var events []*delivery.Event
	err := l.Select(ctx, &events, `
		SELECT `+eventColumns+` FROM events e
		WHERE `+condition+` AND EXISTS (SELECT FROM deliveries d WHERE d.event_key = e.key AND d.workspace_id = $1 AND d.test_mode = $2)
		ORDER BY key DESC LIMIT 1`, workspaceID, testMode, value)
	if err != nil {
		return nil, fmt.Errorf("find an event: %w", err)
	}
	if len(events) == 0 {
		return nil, nil
	}
	return events[0], nil
}
