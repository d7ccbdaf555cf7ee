package outbox

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	// lease is how long a dead reader delays the rows that it had taken.
	lease     = 10 * time.Second
	takeRows  = 1000
	takeBytes = 4 << 20
)

// Server serves a service's outbox to its readers.
type Server struct {
	peerv1.UnimplementedOutboxServiceServer

	db  *postgres.DB
	now func() time.Time
	// longPoll is how long a reader of an urgent topic waits for a row.
	longPoll time.Duration
	// written is closed and replaced whenever an urgent row commits.
	written atomic.Pointer[chan struct{}]
	// lastLane is the lane of the last bulk row taken.
	lastLane atomic.Pointer[string]
}

// NewServer returns a server for the outbox in db.
func NewServer(db *postgres.DB, now func() time.Time) *Server {
	s := &Server{db: db, now: now, longPoll: time.Second}
	s.written.Store(new(make(chan struct{})))
	s.lastLane.Store(new(""))
	return s
}

// Run wakes waiting readers when any replica writes an urgent row. A service
// that writes no urgent topic need not run it.
func (s *Server) Run(ctx context.Context) error {
	return s.db.Listen(ctx, wakeChannel, func() { close(*s.written.Swap(new(make(chan struct{})))) })
}

// Take implements peerv1.OutboxServiceServer.
func (s *Server) Take(ctx context.Context, req *peerv1.TakeRequest) (*peerv1.TakeResponse, error) {
	topic := Topic(req.GetTopic())
	written := *s.written.Load() // before the query, so that no commit falls between the two
	taken, err := s.take(ctx, topic, req.GetAcknowledged())
	if err != nil || len(taken.GetRows()) > 0 || !topic.urgent() {
		return taken, err
	}
	select {
	case <-written:
		return s.take(ctx, topic, nil)
	case <-time.After(s.longPoll):
	case <-ctx.Done():
	}
	return taken, nil
}

// take leases the oldest ordinary rows, up to a size, and the oldest bulk row of the next lane.
func (s *Server) take(ctx context.Context, topic Topic, acknowledged []int64) (*peerv1.TakeResponse, error) {
	var rows []struct {
		ID      int64
		Lane    string
		Payload []byte
	}
	now := s.now()
	err := s.db.Select(ctx, &rows, `
		WITH acknowledged AS (
			DELETE FROM outbox WHERE id = ANY($2)
		), ordinary AS (
			SELECT id, octet_length(payload) AS size FROM outbox
			WHERE topic = $1 AND lane = '' AND leased_until <= $3 AND id <> ALL($2)
			ORDER BY id LIMIT $5 FOR UPDATE SKIP LOCKED
		), next_lane AS (
			SELECT id FROM outbox
			WHERE topic = $1 AND lane > $7 AND leased_until <= $3 AND id <> ALL($2)
			ORDER BY lane, id LIMIT 1 FOR UPDATE SKIP LOCKED
		), first_lane AS (
			SELECT id FROM outbox
			WHERE topic = $1 AND lane > '' AND leased_until <= $3 AND id <> ALL($2) AND NOT EXISTS (SELECT FROM next_lane)
			ORDER BY lane, id LIMIT 1 FOR UPDATE SKIP LOCKED
		), leased AS (
			UPDATE outbox SET leased_until = $4
			WHERE id = ANY(ARRAY(
				SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM ordinary) sized WHERE before < $6
				UNION ALL SELECT id FROM next_lane UNION ALL SELECT id FROM first_lane))
			RETURNING id, lane, payload
		)
		SELECT id, lane, payload FROM leased ORDER BY id`,
		topic, pq.Array(append([]int64{}, acknowledged...)), now, now.Add(lease), takeRows, takeBytes, *s.lastLane.Load())
	if err != nil {
		return nil, fmt.Errorf("take rows of %s: %w", topic, err)
	}

	taken, size := &peerv1.TakeResponse{More: len(rows) >= takeRows}, 0
	for _, row := range rows {
		taken.Rows = append(taken.Rows, &peerv1.OutboxRow{Id: row.ID, Payload: row.Payload})
		size += len(row.Payload)
		taken.More = taken.More || row.Lane != "" || size >= takeBytes
		if row.Lane != "" {
			s.lastLane.Store(new(row.Lane))
		}
	}
	return taken, nil
}
