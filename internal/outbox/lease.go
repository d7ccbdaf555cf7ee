package outbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	// leaseTime is how long a dead reader delays the rows that it had taken.
	leaseTime = 10 * time.Second
	takeRows  = 1000
	takeBytes = 4 << 20
)

// The migration of keyed rows says why there are two columns for a lease.
const (
	isFree   = `coalesce(keyed_lease, leased_until) <= @now`
	setLease = `leased_until = CASE WHEN first_key IS NULL THEN @until ELSE leased_until END,
		keyed_lease = CASE WHEN first_key IS NOT NULL THEN @until::timestamptz END`
	rowColumns = `id, lane, payload, coalesce(first_key, 0) AS first_key`
)

// leaseOldest takes rows up to a number and a size.
const leaseOldest = `
	WITH oldest AS (
		SELECT id, coalesce(expanded_size, octet_length(payload)) AS size FROM outbox
		WHERE topic = @topic AND lane = '' AND ` + isFree + `
		ORDER BY id LIMIT @rows FOR UPDATE SKIP LOCKED
	), leased AS (
		UPDATE outbox SET ` + setLease + `
		WHERE id = ANY(ARRAY(
			SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM oldest) sized WHERE before < @bytes))
		RETURNING ` + rowColumns + `
	)
	SELECT * FROM leased ORDER BY id`

// leaseNextLane takes the oldest row of the lane whose turn it is.
const leaseNextLane = `
	UPDATE outbox SET ` + setLease + `
	WHERE id = coalesce(
		(SELECT id FROM outbox WHERE topic = @topic AND lane > @last_lane AND ` + isFree + ` ORDER BY lane, id LIMIT 1 FOR UPDATE SKIP LOCKED),
		(SELECT id FROM outbox WHERE topic = @topic AND ` + isFree + ` ORDER BY lane, id LIMIT 1 FOR UPDATE SKIP LOCKED))
	RETURNING ` + rowColumns

// Row is a row as it is stored.
type Row struct {
	ID      int64
	Lane    string
	Payload []byte
	// FirstKey is zero unless the row is keyed.
	FirstKey int64 `db:"first_key"`
}

// lease takes the next rows of a topic from the table, and reports whether it stopped at a limit.
func (s *Server) lease(ctx context.Context, topic Topic) (leased []*peerv1.OutboxRow, more bool, err error) {
	statement, now := leaseOldest, s.now()
	if topic == BulkMatches {
		statement = leaseNextLane
	}
	var rows []*Row
	err = s.db.Select(ctx, &rows, statement, postgres.Args{
		"topic": topic, "now": now, "until": now.Add(leaseTime), "rows": takeRows, "bytes": takeBytes, "last_lane": *s.lastLane.Load(),
	})
	if err != nil {
		return nil, false, fmt.Errorf("lease rows of %s: %w", topic, err)
	}
	if keyed := slices.DeleteFunc(slices.Clone(rows), func(row *Row) bool { return row.FirstKey == 0 }); len(keyed) > 0 {
		if err := s.Expand(ctx, keyed); err != nil {
			return nil, false, fmt.Errorf("expand rows of %s: %w", topic, err)
		}
	}

	size := 0
	for _, row := range rows {
		leased, size = append(leased, &peerv1.OutboxRow{Id: row.ID, Payload: row.Payload}), size+len(row.Payload)
		if topic == BulkMatches {
			s.lastLane.Store(new(row.Lane))
			more = true
		}
	}
	return leased, more || len(rows) >= takeRows || size >= takeBytes, nil
}

func (s *Server) acknowledge(ctx context.Context, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	if _, err := s.db.Exec(ctx, `DELETE FROM outbox WHERE id = ANY($1)`, pq.Int64Array(ids)); err != nil {
		return fmt.Errorf("delete acknowledged rows: %w", err)
	}
	return nil
}

// unreadTopics returns those of the topics that have a row to lease.
func (s *Server) unreadTopics(ctx context.Context, topics pq.StringArray) (unread []Topic, err error) {
	err = s.db.Select(ctx, &unread, `
		SELECT name FROM unnest(@topics::text[]) AS name, LATERAL (SELECT FROM outbox WHERE topic = name AND `+isFree+` LIMIT 1) AS free`,
		postgres.Args{"topics": topics, "now": s.now()})
	if err != nil {
		return nil, fmt.Errorf("look for unread rows: %w", err)
	}
	return unread, nil
}
