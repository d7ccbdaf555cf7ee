package relay

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/lib/pq"
	"github.com/tidwall/gjson"
)

// Schema is the SQL that creates the table.
//
//go:embed schema.sql
var Schema string

const (
	// A page is what one read returns.
	pageRows, pageBytes = 2000, 8 << 20
	// lockTimeout is how long a stalled relay keeps the others waiting.
	lockTimeout = 5 * time.Second
	// lockClass is the first key of the advisory lock: "post" in ASCII. The second is the table's oid.
	lockClass = 0x706f7374
)

// settings go before each statement, and hold for its transaction only, so any pooler will do. They make the
// planner use the indexes whatever the statistics say, which for a queue are always wrong.
// Several statements share a round trip only if they have no parameters, so values are written as literals.
const settings = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '20s'; SET LOCAL work_mem = '64MB';
	SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off;`

// table is postrider_outbox, wherever the connection's search_path finds it.
type table struct{ db *sql.DB }

// skip is what a read leaves out.
type skip struct {
	seqs      []int64
	audiences []string
}

// waiting returns the FROM and WHERE of the rows to publish. It keeps no cursor, since a row may commit after later ones.
func (s skip) waiting() string {
	return fmt.Sprintf(`FROM postrider_outbox
		WHERE error IS NULL AND seq NOT IN (SELECT unnest(%s::bigint[])) AND coalesce(workspace_id, '') <> ALL (%s::text[])`,
		arrayLiteral(s.seqs), arrayLiteral(s.audiences))
}

func arrayLiteral[Item int64 | string](items []Item) string {
	if len(items) == 0 {
		return `'{}'`
	}
	text, _ := pq.Array(items).Value() // it cannot fail for these types
	return pq.QuoteLiteral(text.(string))
}

func (t table) hasWaiting(ctx context.Context, s skip) (found bool, err error) {
	// EXISTS would drop the ORDER BY, which steers the plan.
	query := settings + `SELECT count(*) > 0 FROM (SELECT ` + s.waiting() + ` ORDER BY seq LIMIT 1) AS first`
	if err := t.db.QueryRowContext(ctx, query).Scan(&found); err != nil {
		return false, fmt.Errorf("look for rows: %w", err)
	}
	return found, nil
}

// readPage bounds every column, so that no row can exhaust our memory. Postrider refuses text far shorter than what left cuts.
// Times come as text, because one may be infinite. A database in SQL_ASCII holds any bytes, and would fail the whole read for one row that is not UTF-8.
const readPage = `
	DO $$ BEGIN IF getdatabaseencoding() = 'SQL_ASCII' THEN SET LOCAL client_encoding = 'SQL_ASCII'; END IF; END $$;
	SELECT seq, version, left(coalesce(id, generated_id), 2000), left(type, 2000), left(workspace_id, 2000), coalesce(broadcast, false),
		left(subject, 2000), left(revision, 2000),
		to_json(coalesce(occurred_at, CASE WHEN id IS NULL THEN inserted_at END) AT TIME ZONE 'UTC') #>> '{}' || 'Z',
		to_json(expires_at AT TIME ZONE 'UTC') #>> '{}' || 'Z',
		coalesce(octet_length(data), 0), CASE WHEN octet_length(data) <= %[1]d THEN data END
	FROM (
		SELECT xmin AS version, *,
			sum(octet_length(data)) FILTER (WHERE octet_length(data) <= %[1]d) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) AS bytes_so_far
		%[2]s ORDER BY seq LIMIT %[3]d
	) AS page
	WHERE coalesce(bytes_so_far, 0) <= %[4]d ORDER BY seq`

// findUnreadable is for an encoding such as WIN1252, in which a few bytes are no character. One of them fails a whole read.
// A DO block returns nothing, so it leaves its result in a setting.
const findUnreadable = `
	DECLARE r record; unreadable json[] = '{}';
	BEGIN
		FOR r IN SELECT xmin AS version, * %s ORDER BY seq LIMIT %d LOOP
			BEGIN PERFORM convert_to(r::text, 'UTF8');
			EXCEPTION WHEN untranslatable_character THEN unreadable = unreadable || json_build_array(r.seq, r.version, SQLERRM);
			END;
		END LOOP;
		PERFORM set_config('postrider.unreadable', to_json(unreadable)::text, true);
	END`

// read returns the oldest rows. It locks none, so it neither waits for a row nor passes over one.
// If some of them are not text, it returns only those, as invalid.
func (t table) read(ctx context.Context, s skip) ([]*row, error) {
	page, err := t.readText(ctx, s)
	if refusal := pq.As(err); refusal == nil || refusal.Code != "22P05" {
		return page, err
	}
	var found string
	query := settings + `DO ` + pq.QuoteLiteral(fmt.Sprintf(findUnreadable, s.waiting(), pageRows)) + `; SELECT current_setting('postrider.unreadable')`
	if err := t.db.QueryRowContext(ctx, query).Scan(&found); err != nil {
		return nil, fmt.Errorf("find rows that are not text: %w", err)
	}
	var unreadable []*row
	for _, r := range gjson.Parse(found).Array() {
		unreadable = append(unreadable, &row{seq: r.Get("0").Int(), version: r.Get("1").Int(), invalid: r.Get("2").String()})
	}
	if len(unreadable) == 0 {
		return nil, err
	}
	return unreadable, nil
}

func (t table) readText(ctx context.Context, s skip) (page []*row, err error) {
	rows, err := t.db.QueryContext(ctx, settings+fmt.Sprintf(readPage, maxDataBytes, s.waiting(), pageRows, pageBytes))
	if err != nil {
		return nil, fmt.Errorf("read rows: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var (
			r    row
			data sql.RawBytes
			size int
		)
		err := rows.Scan(&r.seq, &r.version, &r.id, &r.eventType, &r.workspaceID, &r.broadcast,
			&r.subject, &r.revision, &r.occurredAt, &r.expiresAt, &size, &data)
		if err != nil {
			return nil, fmt.Errorf("read a row: %w", err)
		}
		r.event, r.invalid = r.encode(data, size)
		page = append(page, &r)
	}
	if err := rows.Err(); err != nil {
		return nil, fmt.Errorf("read rows: %w", err)
	}
	return page, nil
}

// outcome is the end of a row: it has been published, or else is to be set aside for a reason.
type outcome struct {
	seq, version int64
	reason       string
}

// recordOutcomes compares each row's xmin, so that it spares one that was changed after the read, or that has the same
// seq in a table that was emptied or made anew. It returns the rows that another transaction has locked.
const recordOutcomes = `
	WITH outcomes AS (
		SELECT * FROM unnest(%[1]s::bigint[], %[2]s::xid[]) AS outcomes (seq, version)
	), free AS (
		SELECT locked.seq, %[3]s::jsonb ? locked.seq::text AS invalid FROM outcomes,
		LATERAL (SELECT seq FROM postrider_outbox WHERE seq = outcomes.seq AND xmin = version FOR UPDATE SKIP LOCKED) AS locked
	), removed AS (
		DELETE FROM postrider_outbox WHERE seq = ANY (ARRAY(SELECT seq FROM free WHERE NOT invalid))
	), set_aside AS (
		UPDATE postrider_outbox SET error = %[3]s::jsonb ->> seq::text WHERE seq = ANY (ARRAY(SELECT seq FROM free WHERE invalid))
	)
	SELECT ARRAY(SELECT seq FROM outcomes
		WHERE CASE WHEN seq NOT IN (SELECT seq FROM free) THEN version = (SELECT xmin FROM postrider_outbox WHERE seq = outcomes.seq) END)`

// record removes the published rows and sets the others aside. It returns the outcomes of locked rows, to be recorded later.
func (t table) record(ctx context.Context, outcomes []outcome) (left []outcome, err error) {
	var (
		seqs, versions []int64
		reasons        = map[string]string{}
		bySeq          = make(map[int64]outcome, len(outcomes))
	)
	for _, o := range outcomes {
		seqs, versions, bySeq[o.seq] = append(seqs, o.seq), append(versions, o.version), o
		if o.reason != "" {
			reasons[strconv.FormatInt(o.seq, 10)] = o.reason
		}
	}
	reasonsJSON, err := json.Marshal(reasons)
	if err != nil {
		return nil, err
	}
	var locked pq.Int64Array
	statement := fmt.Sprintf(recordOutcomes, arrayLiteral(seqs), arrayLiteral(versions), pq.QuoteLiteral(string(reasonsJSON)))
	if err := t.db.QueryRowContext(ctx, settings+statement).Scan(&locked); err != nil {
		return nil, fmt.Errorf("remove published rows: %w", err)
	}
	for _, seq := range locked {
		left = append(left, bySeq[seq])
	}
	return left, nil
}

// lock keeps other relays from repeating this one's work. It is a transaction that touches no table and
// has no snapshot, which Postgres ends when its relay dies, or has not renewed it for lockTimeout.
type lock struct{ tx *sql.Tx }

// tryLock returns nil if another relay has the lock.
func (t table) tryLock(ctx context.Context) (*lock, error) {
	tx, err := t.db.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, fmt.Errorf("take the relays' lock: %w", err)
	}
	l, taken := &lock{tx}, false
	err = tx.QueryRowContext(ctx, fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = %d;
		SELECT pg_try_advisory_xact_lock(%d, 'postrider_outbox'::regclass::oid::int)`, lockTimeout.Milliseconds(), lockClass)).Scan(&taken)
	if err != nil {
		l.release()
		return nil, fmt.Errorf("take the relays' lock: %w", err)
	}
	if !taken {
		l.release()
		return nil, nil
	}
	return l, nil
}

// renew reports whether the lock is still ours.
func (l *lock) renew(ctx context.Context) bool {
	_, err := l.tx.ExecContext(ctx, `SELECT 1`)
	return err == nil
}

// release drops the error, since a connection that fails loses its lock too.
func (l *lock) release() { _ = l.tx.Rollback() }

// backlog is what the table holds.
type backlog struct {
	waiting, setAside int64
	// lagSeconds is the age of the first waiting row.
	lagSeconds float64
}

func (t table) backlog(ctx context.Context) (b backlog, err error) {
	err = t.db.QueryRowContext(ctx, settings+`SELECT
		(SELECT count(*) FROM postrider_outbox WHERE error IS NULL),
		(SELECT count(*) FROM postrider_outbox WHERE error IS NOT NULL),
		greatest(0, (SELECT round((date_part('epoch', clock_timestamp()) - date_part('epoch', inserted_at)) * 1000) / 1000
			FROM postrider_outbox WHERE error IS NULL ORDER BY seq LIMIT 1))`).Scan(&b.waiting, &b.setAside, &b.lagSeconds)
	if err != nil {
		return b, fmt.Errorf("measure the lag: %w", err)
	}
	return b, nil
}
