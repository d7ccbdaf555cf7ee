package outbox

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lib/pq"
	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/internal/loop"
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
	// written has a signal for each urgent topic, given whenever one of its rows commits.
	written map[Topic]*loop.Signal
	// lastLane is the lane of the last bulk row taken.
	lastLane atomic.Pointer[string]
}

// NewServer returns a server for the outbox in db.
func NewServer(db *postgres.DB, now func() time.Time) *Server {
	s := &Server{db: db, now: now, longPoll: 2 * time.Second, written: map[Topic]*loop.Signal{}}
	for _, topic := range urgentTopics {
		s.written[topic] = &loop.Signal{}
	}
	s.lastLane.Store(new(""))
	return s
}

// Run wakes waiting readers when any replica writes an urgent row. A service
// that writes no urgent topic need not run it.
func (s *Server) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for topic, written := range s.written {
		group.Go(func() error { return s.db.Listen(ctx, string(topic), written.Broadcast) })
	}
	return group.Wait()
}

// Take implements peerv1.OutboxServiceServer.
func (s *Server) Take(ctx context.Context, req *peerv1.TakeRequest) (*peerv1.TakeResponse, error) {
	topic := Topic(req.GetTopic())
	if !topic.urgent() {
		return s.take(ctx, topic, req.GetAcknowledged())
	}
	written := s.written[topic].Next() // before the query, so that no commit falls between the two
	taken, err := s.take(ctx, topic, req.GetAcknowledged())
	if err != nil || len(taken.GetRows()) > 0 {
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

type row struct {
	ID      int64
	Lane    string
	Payload []byte
}

// take deletes the acknowledged rows and leases the next.
func (s *Server) take(ctx context.Context, topic Topic, acknowledged []int64) (*peerv1.TakeResponse, error) {
	next := s.leaseOldest
	if topic == BulkMatches {
		next = s.leaseNextLane
	}
	// The array must not be NULL, which would equal no id and differ from none.
	rows, err := next(ctx, topic, append(pq.Int64Array{}, acknowledged...), s.now())
	if err != nil {
		return nil, fmt.Errorf("take rows of %s: %w", topic, err)
	}

	taken, size := &peerv1.TakeResponse{}, 0
	for _, row := range rows {
		taken.Rows = append(taken.Rows, &peerv1.OutboxRow{Id: row.ID, Payload: row.Payload})
		size += len(row.Payload)
	}
	taken.More = len(rows) >= takeRows || size >= takeBytes
	return taken, nil
}

// leaseOldest takes rows up to a number and a size.
func (s *Server) leaseOldest(ctx context.Context, topic Topic, acknowledged pq.Int64Array, now time.Time) (rows []row, err error) {
	err = s.db.Select(ctx, &rows, `
		WITH acknowledged AS (
			DELETE FROM outbox WHERE id = ANY($2)
		), oldest AS (
			SELECT id, octet_length(payload) AS size FROM outbox
			WHERE topic = $1 AND lane = '' AND leased_until <= $3 AND id <> ALL($2)
			ORDER BY id LIMIT $5 FOR UPDATE SKIP LOCKED
		), leased AS (
			UPDATE outbox SET leased_until = $4
			WHERE id = ANY(ARRAY(
				SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM oldest) sized WHERE before < $6))
			RETURNING id, payload
		)
		SELECT id, payload FROM leased ORDER BY id`,
		topic, acknowledged, now, now.Add(lease), takeRows, takeBytes)
	return rows, err
}

// leaseNextLane takes the oldest row of the lane whose turn it is.
func (s *Server) leaseNextLane(ctx context.Context, topic Topic, acknowledged pq.Int64Array, now time.Time) (rows []row, err error) {
	err = s.db.Select(ctx, &rows, `
		WITH acknowledged AS (
			DELETE FROM outbox WHERE id = ANY($2)
		)
		UPDATE outbox SET leased_until = $4
		WHERE id = coalesce(
			(SELECT id FROM outbox WHERE topic = $1 AND lane > $5 AND leased_until <= $3 AND id <> ALL($2)
			 ORDER BY lane, id LIMIT 1 FOR UPDATE SKIP LOCKED),
			(SELECT id FROM outbox WHERE topic = $1 AND leased_until <= $3 AND id <> ALL($2)
			 ORDER BY lane, id LIMIT 1 FOR UPDATE SKIP LOCKED))
		RETURNING id, lane, payload`,
		topic, acknowledged, now, now.Add(lease), *s.lastLane.Load())
	if len(rows) > 0 {
		s.lastLane.Store(new(rows[0].Lane))
	}
	return rows, err
}
