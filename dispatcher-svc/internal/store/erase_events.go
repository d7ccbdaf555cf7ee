package store

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

// isErased is true of the key of an erased event. The highest is read once for a statement, which spares
// newer events the probe. The OFFSET keeps that a probe of the index, however the table has grown.
func isErased(eventKey string) string {
	return `(` + eventKey + ` <= (SELECT coalesce(max(x.key), 0) FROM erased_events x) AND EXISTS (SELECT FROM erased_events x WHERE x.key = ` + eventKey + ` OFFSET 0))`
}

// Erasable returns up to limit of an audience's events below a key that have an id, or else a subject, without their data.
// Those that are erased already come last, and only by id.
func (s Store) Erasable(ctx context.Context, audience, id, subject string, before int64, limit int) (events []*delivery.Event, err error) {
	condition := `id = @id AND audience = @audience ORDER BY erased`
	if subject != "" {
		condition = `subject <> '' AND subject = @subject AND key < @before AND audience = @audience ORDER BY key DESC`
	}
	err = s.Select(ctx, &events, `SELECT key, id, type, occurred_at, `+hasEmptyData+` AS erased FROM events WHERE `+condition+` LIMIT @limit`,
		postgres.Args{"audience": audience, "id": id, "subject": subject, "before": before, "limit": limit})
	if err != nil {
		return nil, fmt.Errorf("find events to erase: %w", err)
	}
	return events, nil
}

// EraseEvents empties an audience's events, and returns how many were not erased before. One that is not stored yet is
// stored empty, so that its matches find it so when they come. From the commit on, none of their deliveries is claimed.
func (s Store) EraseEvents(ctx context.Context, now time.Time, erasureID int64, audience string, events []*delivery.Event) (int64, error) {
	erased, err := s.Exec(ctx, `
		WITH emptied AS (
			INSERT INTO events (key, occurred_at, id, type, audience, subject, source, revision, data)
			SELECT key, or_zero(occurred_at), id, type, @audience, '', '', 0, '' FROM @erased
			ON CONFLICT (key) DO UPDATE SET data = '', subject = '', source = '', revision = 0, expires_at = NULL, trace_parent = ''
			RETURNING key
		)
		INSERT INTO erased_events SELECT key, @erasure, @now, @audience FROM emptied ON CONFLICT DO NOTHING`,
		postgres.Args{"audience": audience, "erasure": erasureID, "now": now, "erased": postgres.TableOf(distinct(events),
			postgres.Int("key", func(e *delivery.Event) int64 { return e.Key }),
			postgres.Time("occurred_at", func(e *delivery.Event) time.Time { return e.OccurredAt }),
			postgres.Text("id", func(e *delivery.Event) string { return e.ID }),
			postgres.Text("type", func(e *delivery.Event) string { return e.Type }))})
	if err != nil {
		return 0, fmt.Errorf("erase events: %w", err)
	}
	return erased, nil
}

// ErasedBy returns, in order, up to limit keys of an erasure's events, from a key on.
func (s Store) ErasedBy(ctx context.Context, erasureID, from int64, limit int) (keys []int64, err error) {
	err = s.Select(ctx, &keys, `SELECT key FROM erased_events WHERE erasure_id = $1 AND key >= $2 ORDER BY key LIMIT $3`, erasureID, from, limit)
	if err != nil {
		return nil, fmt.Errorf("list erased events: %w", err)
	}
	return keys, nil
}

// Place is where a walk through the deliveries of some events stands. The zero value is the start.
type Place struct {
	EventKey       int64  `db:"event_key"       json:"event_key"`
	WorkspaceID    string `db:"workspace_id"    json:"workspace_id"`
	SubscriptionID string `db:"subscription_id" json:"subscription_id"`
}

// Scrubbed is what one step of ScrubDeliveries has done.
type Scrubbed struct {
	Cancelled int64
	// Unsettled is set if a delivery is in flight, or changed meanwhile, and so must be looked at again.
	Unsettled bool
	// Last is where to go on from, or nil at the end.
	Last *Place
}

const scrubStep = 1000

// The line goes too, since it may be named by the subject.
var scrub = `WITH ` + update(
	`responses = NULL, error_details = NULL, line = '',
		status = CASE WHEN c.unsent THEN 'cancelled' ELSE d.status END, error_code = CASE WHEN c.unsent THEN @code ELSE d.error_code END,
		finished_at = CASE WHEN c.unsent THEN @now ELSE d.finished_at END,
		due_at = CASE WHEN NOT c.unsent THEN d.due_at END, claim = CASE WHEN NOT c.unsent THEN d.claim END`,
	`d.status = c.status`, `c.unsent`,
) + dequeue + moveLines + count + ` SELECT count(*) AS changed, count(*) FILTER (WHERE unsent) AS cancelled FROM changed`

// ScrubDeliveries takes the next deliveries of some erased events, whose keys are in order. It removes what receivers
// answered, and cancels those that wait, are held, or are leased to a consumer. One in flight is left to a later pass:
// a write to it could make Settle drop its outcome.
func (s Store) ScrubDeliveries(ctx context.Context, now time.Time, eventKeys []int64, after Place) (done Scrubbed, err error) {
	type row struct {
		Place
		Key                       int64
		Status                    delivery.Status
		InFlight, Unsent, HasText bool
	}
	var page, stale []row
	err = s.Select(ctx, &page, `
		SELECT event_key, workspace_id, subscription_id, key, status, inflight, hastext, status IN ('pending', 'held', 'sending') AND NOT inflight AS unsent
		FROM unnest(@keys::bigint[]) AS e (wanted), LATERAL (
			SELECT event_key, workspace_id, subscription_id, key, status, num_nonnulls(responses, error_details) > 0 OR line <> '' AS hastext,
				status = 'sending' AND NOT EXISTS (SELECT FROM claims WHERE id = d.claim AND pulled OFFSET 0) AS inflight
			FROM deliveries d
			WHERE (event_key, workspace_id, subscription_id) > (wanted, CASE WHEN wanted = @event THEN @workspace ELSE '' END, CASE WHEN wanted = @event THEN @subscription ELSE '' END)
				AND event_key <= wanted
			ORDER BY event_key, workspace_id, subscription_id LIMIT @limit
		) AS next LIMIT @limit`,
		postgres.Args{"keys": pq.Int64Array(eventKeys), "event": after.EventKey, "workspace": after.WorkspaceID, "subscription": after.SubscriptionID, "limit": scrubStep})
	if err != nil {
		return done, fmt.Errorf("read the deliveries of erased events: %w", err)
	}
	if len(page) == scrubStep {
		done.Last = &page[scrubStep-1].Place
	}
	for _, d := range page {
		if d.InFlight {
			done.Unsettled = true
		} else if d.Unsent || d.HasText {
			stale = append(stale, d)
		}
	}
	if _, err := s.Exec(ctx, `DELETE FROM perishables WHERE event_key = ANY($1)`, pq.Int64Array(eventKeys)); err != nil || len(stale) == 0 {
		return done, err
	}
	var result struct{ Changed, Cancelled int64 }
	err = s.Get(ctx, &result, scrub, postgres.Args{"now": now, "code": delivery.CodeEventErased, "changes": postgres.TableOf(stale,
		postgres.Text("workspace_id", func(d row) string { return d.WorkspaceID }),
		postgres.Int("key", func(d row) int64 { return d.Key }),
		postgres.Text("status", func(d row) delivery.Status { return d.Status }),
		postgres.Bool("unsent", func(d row) bool { return d.Unsent }))})
	if err != nil {
		return done, fmt.Errorf("scrub the deliveries of erased events: %w", err)
	}
	done.Cancelled, done.Unsettled = result.Cancelled, done.Unsettled || result.Changed < int64(len(stale))
	return done, nil
}

// ForgetSubject deletes the revision of an audience's subject, unless it is of an event from a key on.
// It reports false while the subject still names a line that the sequencer has yet to look at.
func (s Store) ForgetSubject(ctx context.Context, audience, subject string, before int64) (forgotten bool, err error) {
	err = s.Get(ctx, &forgotten, `
		WITH forgotten AS (DELETE FROM sources WHERE source = @audience::text || '/' || @subject::text AND revision < @before)
		SELECT NOT EXISTS (SELECT FROM moved_lines WHERE line = '/' || @subject AND event_key < @before AND @audience IN ('', workspace_id))`,
		postgres.Args{"audience": audience, "subject": subject, "before": before})
	if err != nil {
		return false, fmt.Errorf("forget a subject: %w", err)
	}
	return forgotten, nil
}

// erasedFor is the least time for which an erased event is remembered, for the matches that may be on their way.
const erasedFor = 24 * time.Hour

// pruneErased lets pruneEvents have the erased events. Until then, only this table leads from a workspace to those without deliveries.
func (s Store) pruneErased(ctx context.Context, now time.Time, retention time.Duration) error {
	return s.DeleteInSteps(ctx, `
		DELETE FROM erased_events WHERE key = ANY(ARRAY(
			SELECT key FROM erased_events e WHERE erased_at < $1 AND key < $2 AND NOT EXISTS (SELECT FROM deliveries WHERE event_key = e.key)
			LIMIT $3 FOR UPDATE SKIP LOCKED))`, now.Add(-erasedFor), now.Add(-retention).UnixMicro())
}
