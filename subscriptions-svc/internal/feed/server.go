package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Server implements peerv1.FeedServiceServer.
type Server struct {
	peerv1.UnimplementedFeedServiceServer

	db       *postgres.DB
	catalog  *profile.Catalog
	stopping <-chan struct{}
	written  loop.Signal
}

// NewServer returns a server for the feed in db. No call waits once stopping is closed.
func NewServer(db *postgres.DB, catalog *profile.Catalog, stopping <-chan struct{}) *Server {
	return &Server{db: db, catalog: catalog, stopping: stopping}
}

// Run wakes waiting readers when any replica writes, until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	return s.db.Listen(ctx, channel, s.written.Broadcast)
}

// feedHead has the newest position, and that of the last change to the operator's keys.
type feedHead struct {
	Position     int64
	OperatorKeys int64 `db:"operator_keys_position"`
}

func (s *Server) head(ctx context.Context) (head feedHead, err error) {
	if err := s.db.Get(ctx, &head, `SELECT position, operator_keys_position FROM feed_head`); err != nil {
		return head, fmt.Errorf("read the feed's head: %w", err)
	}
	return head, nil
}

const workspaceColumns = `w.id AS "workspace.id", w.position AS "workspace.position",
	w.profile AS "workspace.profile", w.lapsed AS "workspace.lapsed", w.lapses AS "workspace.lapses"`

type workspaceRow struct {
	ID       string
	Position int64
	Profile  string
	Lapsed   bool
	Lapses   Intervals
	Erased   bool
}

func (r workspaceRow) message() *peerv1.Workspace {
	return &peerv1.Workspace{Id: r.ID, Position: r.Position, Profile: r.Profile, Lapsed: r.Lapsed, Lapses: r.Lapses.message(), Erased: r.Erased}
}

func subscriptionColumns(withoutRules bool) string {
	if withoutRules {
		return stateColumns
	}
	return stateColumns + `, s.events, s.filter`
}

const stateColumns = `s.id, s.position, s.workspace_id, s.test_mode, s.enabled,
	s.removed_at IS NOT NULL OR s.retired AS removed, s.removed_at IS NULL AND s.retired AS retired,
	s.generation, s.pauses, s.backfill_position, s.backfill_at, coalesce(s.ordering, '') AS ordering`

type subscriptionRow struct {
	ID          string
	Position    int64
	WorkspaceID string `db:"workspace_id"`
	TestMode    bool   `db:"test_mode"`
	Enabled     bool
	Removed     bool
	Retired     bool
	Generation  int64
	Events      pq.StringArray
	Pauses      Intervals
	Filter      []byte
	Ordering    string

	BackfillPosition *int64     `db:"backfill_position"`
	BackfillAt       *time.Time `db:"backfill_at"`
}

func (r subscriptionRow) message() *peerv1.Subscription {
	return &peerv1.Subscription{
		Id:          r.ID,
		Position:    r.Position,
		WorkspaceId: r.WorkspaceID,
		TestMode:    r.TestMode,
		Enabled:     r.Enabled,
		Removed:     r.Removed,
		Retired:     r.Retired,
		Generation:  r.Generation,
		Events:      r.Events,
		Pauses:      r.Pauses.message(),
		Filter:      r.Filter,
		Ordering:    r.Ordering,
		Backfill:    r.backfill(),
	}
}

func (r subscriptionRow) backfill() *peerv1.Backfill {
	if r.BackfillPosition == nil {
		return nil
	}
	return &peerv1.Backfill{Position: *r.BackfillPosition, RequestedAt: r.BackfillAt.UnixMicro()}
}
