// Package history owns the events once they are stored: finding one, scanning
// a workspace's, and pruning them. An event past the retention is gone for every
// reader but FindByKey, whether or not it has been pruned yet. An erased one is gone for all.
package history

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// History is the events that were accepted in the last Retention.
type History struct {
	DB        *postgres.DB
	Retention time.Duration
	Now       func() time.Time
}

func (h History) horizon() time.Time { return h.Now().Add(-h.Retention) }

// Event is a stored event.
type Event struct {
	// Key is never below AcceptedAt in Unix microseconds, but may run ahead of it.
	Key                         int64
	Audience, ID, Type, Subject string
	OccurredAt                  time.Time `db:"occurred_at"`
	AcceptedAt                  time.Time `db:"accepted_at"`
	Data                        []byte
	// FeedPosition is where the matcher stood in the change feed when it matched the event.
	FeedPosition int64 `db:"feed_position"`
	// Source is empty for an event without a revision.
	Source         string
	RevisionNumber int64 `db:"revision_number"`
	// Superseded says that the source had a later revision when the event was read.
	Superseded bool
	// ExpiresAt is in Unix microseconds, and zero for never.
	ExpiresAt int64 `db:"expires_at"`
}

const eventColumns = `key, audience, id, type, coalesce(subject, '') AS subject, occurred_at, accepted_at, data, feed_position,
	coalesce(source, '') AS source, coalesce(revision_number, 0) AS revision_number, coalesce(expires_at, 0) AS expires_at,
	coalesce(revision_number < (SELECT number FROM sources WHERE sources.source = events.source), false) AS superseded`

// unerased leaves out the events that have been erased, whose data is empty. It does not read the data.
const unerased = `octet_length(data) > 0`

// IsCurrent reports whether the event is neither superseded nor expired.
func (e *Event) IsCurrent(now time.Time) bool {
	return !e.Superseded && (e.ExpiresAt == 0 || now.UnixMicro() < e.ExpiresAt)
}

// ForMatching returns what decides who wants the event.
func (e *Event) ForMatching() index.Event {
	return index.Event{Audience: e.Audience, Type: e.Type, Subject: e.Subject, Data: e.Data}
}

// Message returns the event as other services get it, without matches.
func (e *Event) Message() *peerv1.MatchedEvent {
	message := &peerv1.MatchedEvent{
		Key:        e.Key,
		Id:         e.ID,
		Type:       e.Type,
		Data:       e.Data,
		Audience:   e.Audience,
		Subject:    e.Subject,
		OccurredAt: e.OccurredAt.UnixMicro(),
		MatchedAt:  e.AcceptedAt.UnixMicro(),
		ExpiresAt:  e.ExpiresAt,
	}
	if e.Source != "" {
		message.Revision = &peerv1.Revision{Source: e.Source, Number: e.RevisionNumber}
	}
	return message
}

// Find returns the audience's event with that id, or nil if it has none.
func (h History) Find(ctx context.Context, audience, id string) (*Event, error) {
	return h.find(ctx, `audience = $1 AND id = $2 AND accepted_at >= $3`, audience, id, h.horizon())
}

// FindByKey is Find for an event that has deliveries, and so is wanted past the retention too.
func (h History) FindByKey(ctx context.Context, key int64) (*Event, error) {
	return h.find(ctx, `key = $1`, key)
}

func (h History) find(ctx context.Context, condition string, args ...any) (*Event, error) {
	var found []*Event
	err := h.DB.Select(ctx, &found, `SELECT `+eventColumns+` FROM events WHERE `+unerased+` AND `+condition, args...)
	if err != nil {
		return nil, fmt.Errorf("find an event: %w", err)
	}
	if len(found) == 0 {
		return nil, nil
	}
	return found[0], nil
}
