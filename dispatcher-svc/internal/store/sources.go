package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

// superseded is true of an event e whose source has a higher revision.
const superseded = `(e.revision <> 0 AND EXISTS (SELECT FROM sources s WHERE s.source = e.source AND s.revision > e.revision))`

// Revise raises sources to these revisions, and marks the events that they supersede. The order of calls does not matter.
// It passes over those of an erased workspace. A revision's number is about its time, and no id is used again within five seconds.
func (s Store) Revise(ctx context.Context, now time.Time, revisions map[string]int64) error {
	if len(revisions) == 0 {
		return nil
	}
	sources := slices.Sorted(maps.Keys(revisions)) // one order, so that replicas cannot deadlock
	_, err := s.Exec(ctx, `
		WITH raised AS (
			INSERT INTO sources AS s SELECT source, revision, @now FROM @revisions
			WHERE NOT EXISTS (
				SELECT FROM erased_workspaces WHERE workspace_id = split_part(source, '/', 1) AND from_micros(revision) < erased_at + interval '2 seconds' OFFSET 0)
			ON CONFLICT (source) DO UPDATE SET revision = excluded.revision, revised_at = @now WHERE s.revision < excluded.revision
			RETURNING source, revision
		)
		UPDATE perishables p SET perishes_at = least(p.perishes_at, @now) FROM raised
		WHERE p.source = raised.source AND p.revision <> 0 AND p.revision < raised.revision`,
		postgres.Args{"now": now, "revisions": postgres.TableOf(sources,
			postgres.Text("source", func(source string) string { return source }),
			postgres.Int("revision", func(source string) int64 { return revisions[source] }))})
	if err != nil {
		return fmt.Errorf("store revisions: %w", err)
	}
	return nil
}

// TrackExpiring has the events' pending deliveries cancelled when they expire or are superseded, or now if that has happened.
func (s Store) TrackExpiring(ctx context.Context, now time.Time, keys []int64) error {
	if len(keys) == 0 {
		return nil
	}
	_, err := s.Exec(ctx, `
		INSERT INTO perishables AS p (event_key, source, revision, perishes_at)
		SELECT key, source, revision, CASE WHEN `+superseded+` THEN $1 ELSE expires_at END
		FROM events e WHERE key = ANY($2) AND (revision <> 0 OR expires_at IS NOT NULL) ORDER BY key
		ON CONFLICT (event_key) DO UPDATE SET perishes_at = excluded.perishes_at WHERE excluded.perishes_at <= $1`,
		now, pq.Array(keys))
	if err != nil {
		return fmt.Errorf("track expiring events: %w", err)
	}
	return nil
}

// CancelExpired cancels some of the pending deliveries of events that are no
// longer current. It reports whether there may be more.
func (s Store) CancelExpired(ctx context.Context, now time.Time) (more bool, err error) {
	var due bool
	if err := s.Get(ctx, &due, `SELECT EXISTS (SELECT FROM perishables WHERE perishes_at <= $1)`, now); err != nil || !due {
		return false, err
	}
	err = s.InTx(ctx, func(ctx context.Context) error {
		var keys []int64
		err := s.Select(ctx, &keys, `SELECT event_key FROM perishables WHERE perishes_at <= $1 LIMIT 200 FOR UPDATE SKIP LOCKED`, now)
		if more = len(keys) > 0; err != nil || !more {
			return err
		}
		var reasons []Reason
		err = s.Select(ctx, &reasons, `
			SELECT d.workspace_id, d.key, CASE WHEN `+superseded+` THEN @changed ELSE @expired END AS code
			FROM events e JOIN deliveries d ON d.event_key = e.key WHERE e.key = ANY(@keys) AND d.status = 'pending' LIMIT @limit`,
			postgres.Args{"keys": pq.Array(keys), "limit": expiryStep, "changed": delivery.CodeSourceChanged, "expired": delivery.CodeSourceExpired})
		if err != nil {
			return err
		}
		if err := s.Cancel(ctx, now, reasons); err != nil || len(reasons) == expiryStep {
			return err
		}
		_, err = s.Exec(ctx, `DELETE FROM perishables WHERE event_key = ANY($1)`, pq.Array(keys))
		return err
	})
	if err != nil {
		return false, fmt.Errorf("cancel the deliveries of expired events: %w", err)
	}
	return more, nil
}

// expiryStep is large because each step passes over the deliveries that earlier ones cancelled.
const expiryStep = 10_000
