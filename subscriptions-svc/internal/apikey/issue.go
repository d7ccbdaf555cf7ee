package apikey

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/postgres"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const minAdoptedBytes = 8

// CreateWorkspaceKey implements postriderv1.KeyServiceServer.
func (s *Server) CreateWorkspaceKey(ctx context.Context, req *postriderv1.CreateWorkspaceKeyRequest) (*postriderv1.Key, error) {
	k := key{WorkspaceID: new(req.GetWorkspaceId()), TestMode: req.GetMode() == modeTest, Scopes: granted(req.GetScopes()), Name: req.Name}
	if req.Key == nil {
		return s.issue(ctx, k, generate(k.mode()), req.GetExpiresAt())
	}
	if err := s.checkAdopted(req.GetKey()); err != nil {
		return nil, err
	}
	return s.issue(ctx, k, req.GetKey(), req.GetExpiresAt())
}

// CreatePublisherKey implements postriderv1.KeyServiceServer.
func (s *Server) CreatePublisherKey(ctx context.Context, req *postriderv1.CreatePublisherKeyRequest) (*postriderv1.Key, error) {
	k, label := key{Scopes: pq.StringArray{}, Name: req.Name}, "pub"
	if _, named := roles[req.GetRole()]; named {
		k.Role, label = req.Role, req.GetRole()
	}
	return s.issue(ctx, k, generate(label), req.GetExpiresAt())
}

func (s *Server) issue(ctx context.Context, k key, text string, expires *timestamppb.Timestamp) (*postriderv1.Key, error) {
	if expires != nil {
		// Postgres would round the last moment of 9999 into a year that no client reads.
		if k.ExpiresAt = new(expires.AsTime().Truncate(time.Microsecond)); !k.ExpiresAt.After(s.now()) {
			return nil, fault.Invalid("expires_at: it has passed; give a later time, or leave it out for a key that never expires")
		}
	}
	var stored key
	err := s.db.InTx(ctx, func(ctx context.Context) error {
		err := s.db.Get(ctx, &stored, `
			INSERT INTO api_keys (id, hash, workspace_id, test_mode, scopes, role, name, created_at, expires_at)
			VALUES (@id, @hash, @workspace_id, @test_mode, @scopes, @role, @name, @now, @expires_at)
			RETURNING `+columns, postgres.Args{
			"id": ident.New("key"), "hash": auth.HashKey(text), "workspace_id": k.WorkspaceID, "test_mode": k.TestMode,
			"scopes": k.Scopes, "role": k.Role, "name": k.Name, "now": s.now(), "expires_at": k.ExpiresAt,
		})
		switch {
		case postgres.Violates(err, "api_keys_hash_unique"):
			return taken()
		case postgres.Violates(err, "api_keys_workspace_exists"):
			return fault.Missing("workspace", *k.WorkspaceID)
		case err != nil:
			return fmt.Errorf("store a key: %w", err)
		}
		changes := audittrail.Changed("role", nil, k.role())
		if k.WorkspaceID != nil {
			changes.Add("scopes", nil, k.Scopes)
		} else {
			changes.Add("actor", nil, actor("key", stored.ID)) // a revoked key is not listed
		}
		changes.Add("expires_at", nil, k.ExpiresAt)
		return s.audit(ctx, stored.CreatedAt, "key.created", stored, changes)
	})
	if err != nil {
		return nil, err
	}
	issued := stored.message()
	issued.Key = &text
	return issued, nil
}

// generate returns a key whose prefix tells people and secret scanners what it is.
func generate(label string) string { return "pr_" + label + "_" + strings.ToLower(rand.Text()) }

func granted(asked []string) []string {
	if len(asked) == 0 {
		return auth.AllScopes()
	}
	return slices.Compact(slices.Sorted(slices.Values(asked)))
}

// checkAdopted admits only what an Authorization header carries unchanged.
func (s *Server) checkAdopted(text string) error {
	unfit := func(r rune) bool { return r <= ' ' || r > '~' }
	if len(text) < minAdoptedBytes || len(text) > auth.MaxKeyBytes || strings.ContainsFunc(text, unfit) {
		return fault.Invalid("key: must be %d to %d printable ASCII characters, without spaces", minAdoptedBytes, auth.MaxKeyBytes)
	}
	if s.reserved.Has(auth.HashKey(text)) {
		return taken()
	}
	return nil
}

func taken() error {
	return fault.New(fault.Conflict, "key: this key is in use or has been revoked; leave the field out to get a new one")
}
