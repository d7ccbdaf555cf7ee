// Package apikey owns API keys and the dashboard's sessions: issuing and ending them, and saying whose one is.
// Only their hashes are ever stored.
package apikey

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/paging"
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
	// WorkspaceID is nil for the operator's keys.
	WorkspaceID *string `db:"workspace_id"`
	TestMode    bool    `db:"test_mode"`
	Scopes      pq.StringArray
	// Role is nil for a workspace's key, and for a publisher key.
	Role       *string
	Name       *string
	CreatedAt  time.Time  `db:"created_at"`
	ExpiresAt  *time.Time `db:"expires_at"`
	LastUsedAt *time.Time `db:"last_used_at"`
}

const columns = `id, ordinal, workspace_id, test_mode, scopes, role, name, created_at, expires_at, last_used_at`

// usable is true of the row of api_keys called k, if it works at @now. It is true of a row that an outer join left empty.
const usable = `(k.revoked_at IS NULL AND (k.expires_at IS NULL OR k.expires_at > @now))`

func (k key) kind() string {
	switch {
	case k.WorkspaceID != nil:
		return "workspace"
	case k.Role != nil:
		return "operator"
	default:
		return "publisher"
	}
}

// role is nil for a workspace's key.
func (k key) role() *string {
	if k.WorkspaceID != nil {
		return nil
	}
	return cmp.Or(k.Role, new(auth.RolePublisher))
}

func (k key) name() string { return *cmp.Or(k.Name, new("")) }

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
		Role:        k.role(),
		CreatedAt:   timestamppb.New(k.CreatedAt),
		ExpiresAt:   timestampOf(k.ExpiresAt),
		LastUsedAt:  timestampOf(k.LastUsedAt),
		Actor:       actor("key", k.ID),
	}
}

func timestampOf(at *time.Time) *timestamppb.Timestamp {
	if at == nil {
		return nil
	}
	return timestamppb.New(*at)
}

// Server implements postriderv1.KeyServiceServer.
type Server struct {
	postriderv1.UnimplementedKeyServiceServer

	db       *postgres.DB
	now      func() time.Time
	uses     *Uses
	reserved auth.Secrets
}

// NewServer returns a server for the keys in db. The reserved keys mean
// something else to Postrider, and cannot be adopted.
func NewServer(db *postgres.DB, now func() time.Time, uses *Uses, reserved auth.Secrets) *Server {
	return &Server{db: db, now: now, uses: uses, reserved: reserved}
}

// audit writes in the operator's trail, and for a workspace's key in that of its workspace and mode too.
func (s *Server) audit(ctx context.Context, at time.Time, action string, k key, changes audittrail.Changes) error {
	caller, entry := auth.CallerOf(ctx), audittrail.Entry{Action: action, Target: k.ID, TargetName: k.name(), Changes: changes}
	if k.WorkspaceID == nil {
		return audittrail.WriteOperator(ctx, s.db, caller, at, "", entry)
	}
	caller.WorkspaceID, caller.TestMode = *k.WorkspaceID, k.TestMode
	return audittrail.WriteRecords(ctx, s.db, entry.By(caller, at), entry.ByOperator(caller, at, *k.WorkspaceID))
}

// ListKeys implements postriderv1.KeyServiceServer.
func (s *Server) ListKeys(ctx context.Context, req *postriderv1.ListKeysRequest) (*postriderv1.ListKeysResponse, error) {
	page, err := paging.Parse(req.Limit, req.GetOffset(), paging.DefaultLimit)
	if err != nil {
		return nil, err
	}
	if err := s.uses.Store(ctx); err != nil {
		return nil, err
	}
	var found []key
	err = s.db.Select(ctx, &found, `
		SELECT `+columns+` FROM api_keys
		WHERE revoked_at IS NULL AND ($1 = '' OR workspace_id = $1) AND (workspace_id IS NULL OR NOT $4) AND ordinal < $2
		ORDER BY ordinal DESC LIMIT $3`,
		req.GetWorkspaceId(), page.Before, page.Fetch(), req.GetOperator())
	if err != nil {
		return nil, fmt.Errorf("list keys: %w", err)
	}
	found, next := paging.Cut(page, found, func(k key) int64 { return k.Ordinal })
	reply := &postriderv1.ListKeysResponse{NextOffset: next}
	for _, k := range found {
		reply.Keys = append(reply.Keys, k.message())
	}
	return reply, nil
}

// RevokeKey implements postriderv1.KeyServiceServer.
func (s *Server) RevokeKey(ctx context.Context, req *postriderv1.RevokeKeyRequest) (*postriderv1.RevokeKeyResponse, error) {
	now := s.now()
	err := s.db.InTx(ctx, func(ctx context.Context) error {
		var revoked key
		err := s.db.Get(ctx, &revoked, `
			UPDATE api_keys SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL RETURNING `+columns, req.GetId(), now)
		if errors.Is(err, sql.ErrNoRows) {
			// It does not quote the id, which is easily the key itself by mistake.
			return fault.New(fault.NotFound, "there is no key with that id; use an id from the list of keys")
		} else if err != nil {
			return fmt.Errorf("revoke a key: %w", err)
		}
		return s.audit(ctx, now, "key.revoked", revoked, nil)
	})
	if err != nil {
		return nil, err
	}
	return &postriderv1.RevokeKeyResponse{Deleted: req.GetId()}, nil
}
