package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

// hasEmptyData is true of a row of events that has been erased. It does not read the data.
const hasEmptyData = `coalesce(octet_length(data) = 0, false)`

const eventColumns = `key, id, type, audience, subject, occurred_at, nullif(data, '') AS data, source, revision, trace_parent,
	data IS NULL AS uncopied, ` + hasEmptyData + ` AS erased, or_zero(expires_at) AS expires_at`

// Events returns those of the events that are still kept. One that is Uncopied or Erased has no data.
func (s Store) Events(ctx context.Context, keys ...int64) ([]*delivery.Event, error) {
	var events []*delivery.Event
	if err := s.Select(ctx, &events, `SELECT `+eventColumns+` FROM events WHERE key = ANY($1)`, pq.Array(keys)); err != nil {
		return nil, fmt.Errorf("read events: %w", err)
	}
	return events, nil
}

// CopyData stores the data of events that were inserted without it.
func (s Store) CopyData(ctx context.Context, events []*delivery.Event) error {
	if len(events) == 0 {
		return nil
	}
	_, err := s.Exec(ctx, `UPDATE events e SET data = copies.data FROM @copies WHERE e.key = copies.key AND e.data IS NULL`,
		postgres.Args{"copies": postgres.TableOf(distinct(events),
			postgres.Int("key", func(e *delivery.Event) int64 { return e.Key }),
			postgres.Bytes("data", func(e *delivery.Event) []byte { return e.Data }))})
	if err != nil {
		return fmt.Errorf("copy events' data: %w", err)
	}
	return nil
}

// CopyUndelivered is CopyData for those of the events that have a delivery which has not succeeded.
func (s Store) CopyUndelivered(ctx context.Context, events map[int64]*delivery.Event) error {
	var keys []int64
	err := s.Select(ctx, &keys, `
		SELECT e.key FROM unnest($1::bigint[]) AS e (key),
		LATERAL (SELECT FROM deliveries WHERE event_key = e.key AND status <> 'delivered' LIMIT 1) AS undelivered`,
		pq.Int64Array(slices.Collect(maps.Keys(events))))
	if err != nil {
		return fmt.Errorf("find undelivered events: %w", err)
	}
	undelivered := make([]*delivery.Event, len(keys))
	for i, key := range keys {
		undelivered[i] = events[key]
	}
	return s.CopyData(ctx, undelivered)
}

// EventSentTo returns the newest unerased event with an id that has a delivery in the workspace and mode, or nil.
func (s Store) EventSentTo(ctx context.Context, workspaceID string, testMode bool, id string) (*delivery.Event, error) {
	return s.newestSentTo(ctx, workspaceID, testMode, `id = $3`, id)
}

// SubjectSentTo is EventSentTo for a subject.
func (s Store) SubjectSentTo(ctx context.Context, workspaceID string, testMode bool, subject string) (*delivery.Event, error) {
	return s.newestSentTo(ctx, workspaceID, testMode, `subject <> '' AND subject = $3`, subject)
}

func (s Store) newestSentTo(ctx context.Context, workspaceID string, testMode bool, condition, value string) (*delivery.Event, error) {
	var events []*delivery.Event
	err := s.Select(ctx, &events, `
		SELECT `+eventColumns+` FROM events e
		WHERE `+condition+` AND NOT `+hasEmptyData+` AND EXISTS (SELECT FROM deliveries d WHERE d.event_key = e.key AND d.workspace_id = $1 AND d.test_mode = $2)
		ORDER BY key DESC LIMIT 1`, workspaceID, testMode, value)
	if err != nil {
		return nil, fmt.Errorf("find an event: %w", err)
	}
	if len(events) == 0 {
		return nil, nil
	}
	return events[0], nil
}
