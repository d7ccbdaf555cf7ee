package store

import (
	"strings"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

// Three things follow from deliveries, and change in the same statement as they do: the table queue, which is exactly
// the pending ones; the table lines, exactly the unfinished ordered ones; and the counts that audit-svc adds up. So a statement
// first makes `changed`, with each row as it is and as it was, and then names the steps that apply.

// changedColumns are those of `changed` that a delivery d has, beside status, error_code, latency_ms and their was_ forms.
const changedColumns = `d.workspace_id, d.key, d.subscription_id, d.event_key, d.generation, d.weight, d.due_at, d.test_mode, d.created_at`

// update makes `changed` by updating each delivery d that a row c of @changes names, if it meets the condition.
// Postgres returns no old values, so they are read first, and a row that changes in between is left alone.
// So a statement that writes to a sending delivery must also end its attempt, or the attempt's outcome could be lost.
func update(set, condition string, alsoReturning ...string) string {
	return updateFrom(`(SELECT * FROM @changes)`, set, condition, alsoReturning...)
}

// updateFrom is update for the rows of another relation.
func updateFrom(changes, set, condition string, alsoReturning ...string) string {
	return `changed AS (
		UPDATE deliveries d SET ` + set + `
		FROM ` + changes + ` c, LATERAL (
			SELECT ctid, xmin, status, error_code, latency_ms, due_at, line FROM deliveries WHERE workspace_id = c.workspace_id AND key = c.key LIMIT 1) was
		WHERE d.ctid = was.ctid AND d.xmin = was.xmin AND ` + condition + `
		RETURNING ` + changedColumns + `, d.status, d.error_code, d.latency_ms, d.attempts, d.earlier_attempts,
			d.extra_attempts, d.extra_attempt, d.resume_at, d.line, was.line AS was_line,
			was.due_at AS was_due_at, was.status AS was_status, was.error_code AS was_error_code, ` + strings.Join(append(alsoReturning, `was.latency_ms AS was_latency_ms`), ", ") + `)`
}

// enqueue adds the deliveries that have become pending to the queue.
const enqueue = `, enqueued AS (
	INSERT INTO queue (key, event_key, generation, due_at, weight, workspace_id, subscription_id)
	SELECT key, event_key, generation, due_at, weight, workspace_id, subscription_id
	FROM changed WHERE status = 'pending' AND was_status IS DISTINCT FROM 'pending')`

// inQueue finds the row q of a changed delivery c. The queue is often empty when it is planned
// for, and its two indexes then look alike. With the whole key of each, either choice is a good one.
const inQueue = `q.workspace_id = c.workspace_id AND q.key = c.key AND q.subscription_id = c.subscription_id AND q.due_at = c.was_due_at`

// dequeue removes those that have ceased to be pending.
const dequeue = `, dequeued AS (
	DELETE FROM queue WHERE ctid = ANY(ARRAY(
		SELECT (SELECT q.ctid FROM queue q WHERE ` + inQueue + `)
		FROM changed c WHERE was_status = 'pending' AND status IS DISTINCT FROM 'pending')))`

// reschedule gives those that stay pending their new due time.
const reschedule = `, rescheduled AS (
	UPDATE queue SET due_at = c.due_at FROM changed c
	WHERE c.was_status = 'pending' AND c.status = 'pending' AND queue.ctid = (SELECT q.ctid FROM queue q WHERE ` + inQueue + `))`

// moveLines has deliveries join and leave their lines, and notes the lines for Release.
const moveLines = `, in_lines AS (
	SELECT *, CASE WHEN line NOT IN ('', was_line) THEN nextval('arrivals') ELSE 0 END AS arrival FROM (
		SELECT workspace_id, subscription_id, event_key, key,
			CASE WHEN status IN ('pending', 'sending', 'held') THEN line ELSE '' END AS line,
			CASE WHEN was_status IN ('pending', 'sending', 'held') THEN was_line ELSE '' END AS was_line
		FROM changed WHERE line <> '' OR was_line <> '') AS ordered
), left_lines AS (
	DELETE FROM lines WHERE ctid = ANY(ARRAY(
		SELECT (SELECT l.ctid FROM lines l WHERE (l.subscription_id, l.line, l.event_key) = (c.subscription_id, c.was_line, c.event_key))
		FROM in_lines c WHERE was_line NOT IN ('', line)))
), joined_lines AS (
	INSERT INTO lines SELECT event_key, key, arrival, false, workspace_id, subscription_id, line FROM in_lines WHERE arrival > 0
), moved AS (
	INSERT INTO moved_lines SELECT min(event_key), min(arrival), workspace_id, subscription_id, side.line
	FROM in_lines, LATERAL (VALUES (line), (was_line)) AS side (line) WHERE side.line <> '' GROUP BY 3, 4, 5)`

// count writes one outbox row of DeliveryCounts: plus one for each delivery as it is, and minus one as it was.
const count = `, counted AS (
	INSERT INTO outbox (topic, payload)
	SELECT 'counts', convert_to('{"counts":' || array_to_json(array_agg(
		(workspace_id, test_mode, subscription_id, hour, side.status, side.error_code, side.latency_ms, side.delta)::delivery_count)) || '}', 'UTF8')
	FROM (
		SELECT workspace_id, test_mode, subscription_id, hour_of(created_at) AS hour,
			status, error_code, latency_ms, was_status, was_error_code, was_latency_ms, count(*) AS n
		FROM changed GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
	) alike, LATERAL (
		VALUES (status, error_code, latency_ms, n), (was_status, was_error_code, was_latency_ms, -n)
	) AS side (status, error_code, latency_ms, delta)
	WHERE side.status IS NOT NULL HAVING count(*) > 0)`

// byRef returns a table of rows that each name a delivery, with further columns.
func byRef[Row interface{ Identity() delivery.Ref }](rows []Row, more ...postgres.Column[Row]) postgres.Table {
	return postgres.TableOf(rows, append(more,
		postgres.Text("workspace_id", func(row Row) string { return row.Identity().WorkspaceID }),
		postgres.Int("key", func(row Row) int64 { return row.Identity().Key }))...)
}
