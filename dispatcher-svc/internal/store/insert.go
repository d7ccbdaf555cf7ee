package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

// Match is a delivery to be made. It is due, and counts as created, at its DueAt.
type Match struct {
	delivery.Queued
	Generation int64
	To         *delivery.Destination
	Event      *delivery.Event
	// Line is set if it is ordered. It is then stored waiting for its turn.
	Line string
	// Status is Pending, or Sending if it has a slot already, unless it ends before it begins, for the reason in ErrorCode.
	Status    delivery.Status
	ErrorCode string
}

func (m *Match) admitted() bool { return m.Status == delivery.Pending || m.Status == delivery.Sending }

// Inserted names the deliveries that were new, by key in ascending order.
type Inserted struct {
	Count   int64
	Sending pq.Int64Array
	Pending pq.Int64Array
}

// insertMatches is for matches without lines, which need not pay for those steps.
var insertMatches, insertOrdered = insertWith(``), insertWith(moveLines)

// A match that may not be claimed is stored as pending, one of an erased event as cancelled, and one of an erased workspace not at all.
// An event counts against a workspace's day with its first admitted delivery.
func insertWith(steps string) string {
	return `
	WITH stored AS (
		INSERT INTO events (key, occurred_at, id, type, audience, subject, source, revision, expires_at, trace_parent, data)
		SELECT key, or_zero(occurred_at), id, type, audience, subject, source, revision, expires_at, trace_parent, data FROM @new_events
		WHERE NOT ` + ofErasedWorkspace(`audience`, `generation`) + `
		ON CONFLICT (key) DO UPDATE SET data = excluded.data WHERE events.data IS NULL AND excluded.data IS NOT NULL
		RETURNING key, xmax = 0 AS is_new
	), m AS MATERIALIZED (
		SELECT workspace_id, key, subscription_id, event_key, generation, weight, test_mode, at, lease_until,
			CASE WHEN erased THEN 'cancelled' WHEN wanted <> 'sending' OR ` + claimable(`c.subscription_id`) + ` THEN wanted ELSE 'pending' END AS status,
			CASE WHEN erased THEN '` + delivery.CodeEventErased + `' ELSE error_code END AS error_code,
			CASE WHEN erased THEN '' ELSE line END AS line, admitted AND NOT erased AS admitted
		FROM (
			SELECT *, ` + isErased(`event_key`) + ` AS erased FROM @matches
			WHERE NOT ` + ofErasedWorkspace(`matches.workspace_id`, `generation`) + ` OFFSET 0) c
	), changed AS (
		INSERT INTO deliveries AS d (workspace_id, key, subscription_id, event_key, generation, weight, test_mode, status, error_code,
			created_at, due_at, finished_at, claim, started_at, attempts, over_quota, admitted, line)
		SELECT workspace_id, key, subscription_id, event_key, generation, weight, test_mode, status, error_code,
			at, CASE WHEN admitted AND line = '' THEN at WHEN admitted THEN ` + inLine + ` END, CASE WHEN NOT admitted THEN at END,
			CASE WHEN status = 'sending' THEN @claim::bigint END, CASE WHEN status = 'sending' THEN @now::timestamptz END, (status = 'sending')::int,
			error_code = 'quota_exceeded', admitted, line
		FROM m
		ON CONFLICT ON CONSTRAINT one_delivery_per_match DO NOTHING
		RETURNING ` + changedColumns + `, d.status, d.error_code, d.latency_ms, d.admitted, d.line, '' AS was_line,
			NULL::text AS was_status, NULL::text AS was_error_code, NULL::int AS was_latency_ms
	)` + enqueue + steps + count + `, leases AS (
		SELECT workspace_id, key, lease_until, false AS pulled FROM m WHERE status = 'sending' AND EXISTS (SELECT FROM changed WHERE status = 'sending')
	)` + recordClaim + `, used AS (
		INSERT INTO usage AS u
		SELECT workspace_id, @now::timestamptz::date, count(*)
		FROM (SELECT DISTINCT workspace_id, event_key FROM changed WHERE admitted AND event_key <> ALL(@free_events)) n
		WHERE event_key IN (SELECT key FROM stored WHERE is_new)
			OR NOT EXISTS (SELECT FROM deliveries d WHERE d.event_key = n.event_key AND d.workspace_id = n.workspace_id AND d.admitted OFFSET 0)
		GROUP BY workspace_id ORDER BY workspace_id
		` + addToUsage + `
	)
	SELECT count(*) AS count, array_agg(key) FILTER (WHERE status = 'sending') AS sending, array_agg(key) FILTER (WHERE status = 'pending') AS pending
	FROM changed`
}

// Insert stores matches as deliveries, with their events, skipping any that are stored already. Those that are
// Sending begin their first attempt under the claim. One whose event finds no room in the daily quota is changed to Failed.
func (s Store) Insert(ctx context.Context, claim int64, now time.Time, matches []*Match) (inserted Inserted, err error) {
	if matches = withoutBarredBroadcasts(matches); len(matches) == 0 {
		return inserted, nil
	}
	err = s.withinQuota(ctx, now, matches, func(ctx context.Context) error {
		inserted, err = s.insert(ctx, claim, now, matches)
		return err
	})
	return inserted, err
}

func (s Store) insert(ctx context.Context, claim int64, now time.Time, matches []*Match) (inserted Inserted, err error) {
	var events []*delivery.Event
	generations := make(map[int64]int64) // of one of each event's matches
	statement := insertMatches
	for _, match := range matches {
		if match.Line != "" {
			statement = insertOrdered
		}
		if match.Status != delivery.Sending {
			match.Event.Uncopied = false
		}
		events, generations[match.EventKey] = append(events, match.Event), match.Generation
	}
	events = distinct(events)
	free := pq.Int64Array{}
	for _, event := range events {
		if event.Free() {
			free = append(free, event.Key)
		}
	}

	err = s.Get(ctx, &inserted, statement, postgres.Args{
		"claim": claim, "now": now, "free_events": free,
		"new_events": postgres.TableOf(events,
			postgres.Int("key", func(e *delivery.Event) int64 { return e.Key }),
			postgres.Int("generation", func(e *delivery.Event) int64 { return generations[e.Key] }),
			postgres.Time("occurred_at", func(e *delivery.Event) time.Time { return e.OccurredAt }),
			postgres.Text("id", func(e *delivery.Event) string { return e.ID }),
			postgres.Text("type", func(e *delivery.Event) string { return e.Type }),
			postgres.Text("audience", func(e *delivery.Event) string { return e.Audience }),
			postgres.Text("subject", func(e *delivery.Event) string { return e.Subject }),
			postgres.Text("source", func(e *delivery.Event) string { return e.Source }),
			postgres.Int("revision", func(e *delivery.Event) int64 { return e.Revision }),
			postgres.Time("expires_at", func(e *delivery.Event) time.Time { return e.ExpiresAt }),
			postgres.Text("trace_parent", func(e *delivery.Event) string { return e.TraceParent }),
			postgres.Bytes("data", func(e *delivery.Event) []byte {
				if e.Uncopied {
					return nil
				}
				return e.Data
			})),
		"matches": byRef(matches,
			postgres.Text("subscription_id", func(m *Match) string { return m.SubscriptionID }),
			postgres.Int("event_key", func(m *Match) int64 { return m.EventKey }),
			postgres.Int("generation", func(m *Match) int64 { return m.Generation }),
			postgres.Int("weight", func(m *Match) int { return m.Weight }),
			postgres.Bool("test_mode", func(m *Match) bool { return m.To.TestMode }),
			postgres.Text("wanted", func(m *Match) delivery.Status { return m.Status }),
			postgres.Text("error_code", func(m *Match) string { return m.ErrorCode }),
			postgres.Text("line", func(m *Match) string { return m.Line }),
			postgres.Bool("admitted", (*Match).admitted),
			postgres.Time("at", func(m *Match) time.Time { return m.DueAt }),
			postgres.Int("epoch", func(m *Match) int64 { return m.To.Epoch }),
			postgres.Time("lease_until", func(m *Match) time.Time { return now.Add(m.To.Lease()) }),
			postgres.Text("source", func(m *Match) string { return m.Event.Source }),
			postgres.Int("revision", func(m *Match) int64 { return m.Event.Revision })),
	})
	if err != nil {
		return inserted, fmt.Errorf("insert deliveries: %w", err)
	}
	slices.Sort(inserted.Sending)
	slices.Sort(inserted.Pending)
	return inserted, nil
}

// distinct returns each event once, in order of key, so that statements which lock them cannot deadlock.
func distinct(events []*delivery.Event) []*delivery.Event {
	slices.SortFunc(events, func(a, b *delivery.Event) int { return cmp.Compare(a.Key, b.Key) })
	return slices.CompactFunc(events, func(a, b *delivery.Event) bool { return a.Key == b.Key })
}
