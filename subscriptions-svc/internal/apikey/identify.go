package apikey

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// IdentityServer implements peerv1.IdentityServiceServer.
type IdentityServer struct {
	peerv1.UnimplementedIdentityServiceServer

	db           *postgres.DB
	operatorHash []byte
}

// NewIdentityServer returns a server that knows the operator key and the keys in db.
func NewIdentityServer(db *postgres.DB, operatorKey string) *IdentityServer {
	return &IdentityServer{db: db, operatorHash: auth.HashKey(operatorKey)}
}

// Identify implements peerv1.IdentityServiceServer.
func (s *IdentityServer) Identify(ctx context.Context, req *peerv1.IdentifyRequest) (*peerv1.IdentifyResponse, error) {
	if subtle.ConstantTimeCompare(req.GetKeyHash(), s.operatorHash) == 1 {
		return s.operator(ctx, req.GetWorkspaceId())
	}
	var k key
	err := s.db.Get(ctx, &k, `SELECT `+columns+` FROM api_keys WHERE hash = $1 AND revoked_at IS NULL`, req.GetKeyHash())
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return &peerv1.IdentifyResponse{}, nil
	case err != nil:
		return nil, fmt.Errorf("look up a key: %w", err)
	case k.WorkspaceID == nil:
		return &peerv1.IdentifyResponse{Role: postriderv1.Role_ROLE_PUBLISHER, Actor: actor(k.ID)}, nil
	}
	return &peerv1.IdentifyResponse{
		Role:        postriderv1.Role_ROLE_WORKSPACE,
		WorkspaceId: *k.WorkspaceID,
		TestMode:    k.TestMode,
		Scopes:      k.Scopes,
		Actor:       actor(k.ID),
	}, nil
}

func (s *IdentityServer) operator(ctx context.Context, workspaceID string) (*peerv1.IdentifyResponse, error) {
	identity := &peerv1.IdentifyResponse{Role: postriderv1.Role_ROLE_OPERATOR, Actor: auth.ActorOperator}
	if workspaceID == "" {
		return identity, nil
	}
	err := s.db.Get(ctx, &identity.WorkspaceId, `SELECT id FROM workspaces WHERE id = $1`, workspaceID)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("look up the operator's workspace: %w", err)
	}
	return identity, nil
}

// actor hashes the key's id and not the key, since an adopted key may be weak enough to guess.
func actor(keyID string) string {
	sum := sha256.Sum256([]byte(keyID))
	return "key:" + hex.EncodeToString(sum[:8])
}
