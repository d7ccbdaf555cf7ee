// Package apikey owns API keys and the dashboard's sessions: issuing and ending them, and saying whose one is.
// Only their hashes are ever stored.
package apikey

import (
	"context"
	"time"

	"github.com/lib/pq"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/postgres"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	modeLive = "live"
	modeTest = "test"
)

type key struct {
	ID      string
	Ordinal int64
	// WorkspaceID is nil for a publisher key.
	WorkspaceID *string `db:"workspace_id"`
	TestMode    bool    `db:"test_mode"`
	Scopes      pq.StringArray
	Name        *string
	CreatedAt   time.Time `db:"created_at"`
}

const columns = `id, ordinal, workspace_id, test_mode, scopes, name, created_at`

func (k key) kind() string {
	if k.WorkspaceID == nil {
		return "publisher"
	}
	return "workspace"
}

func (k key) mode() string {
	if k.TestMode {
		return modeTest
	}
	return modeLive
}

func (k key) message() *postriderv1.Key {
	return &postriderv1.Key{
		Id:          k.ID,
		Kind:        k.kind(),
		Name:        k.Name,
		WorkspaceId: k.WorkspaceID,
		Mode:        k.mode(),
		Scopes:      k.Scopes,
		CreatedAt:   timestamppb.New(k.CreatedAt),
	}
}

// Server implements postriderv1.KeyServiceServer.
type Server struct {
	postriderv1.UnimplementedKeyServiceServer

	db             *postgres.DB
	now            func() time.Time
	reservedHashes [][]byte
}

// NewServer returns a server for the keys in db. The reserved keys mean
// something else to Postrider, and cannot be adopted.
func NewServer(db *postgres.DB, now func() time.Time, reserved ...string) *Server {
	s := &Server{db: db, now: now}
	for _, text := range reserved {
		s.reservedHashes = append(s.reservedHashes, auth.HashKey(text))
	}
	return s
}

// audit writes in the trail of the key's workspace and mode. A publisher key belongs to no trail.
func (s *Server) audit(ctx context.Context, at time.Time, action string, k key) error {
	if k.WorkspaceID == nil {
		return nil
	}
	caller := auth.Caller{Actor: auth.CallerOf(ctx).Actor, WorkspaceID: *k.WorkspaceID, TestMode: k.TestMode}
	return audittrail.Record(ctx, s.db, caller, at, action, k.ID)
}
