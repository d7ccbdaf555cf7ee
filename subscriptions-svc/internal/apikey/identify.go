package apikey

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// IdentityServer implements peerv1.IdentityServiceServer.
type IdentityServer struct {
	peerv1.UnimplementedIdentityServiceServer

	db           *postgres.DB
	now          func() time.Time
	uses         *Uses
	operatorKeys auth.Secrets
}

// NewIdentityServer returns a server that knows the operator keys, and the keys and sessions in db.
func NewIdentityServer(db *postgres.DB, now func() time.Time, uses *Uses, operatorKeys auth.Secrets) *IdentityServer {
	return &IdentityServer{db: db, now: now, uses: uses, operatorKeys: operatorKeys}
}

var roles = map[string]postriderv1.Role{
	auth.RoleViewer:  postriderv1.Role_ROLE_VIEWER,
	auth.RoleSupport: postriderv1.Role_ROLE_SUPPORT,
	auth.RoleAdmin:   postriderv1.Role_ROLE_OPERATOR,
}

// Identify implements peerv1.IdentityServiceServer.
func (s *IdentityServer) Identify(ctx context.Context, req *peerv1.IdentifyRequest) (*peerv1.IdentifyResponse, error) {
	if s.operatorKeys.Has(req.GetKeyHash()) {
		return s.inWorkspace(ctx, req, operatorIdentity())
	}
	identity, err := s.key(ctx, req, `hash = @key`, req.GetKeyHash())
	if errors.Is(err, sql.ErrNoRows) {
		identity, err = s.session(ctx, req)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return &peerv1.IdentifyResponse{}, nil
	}
	return identity, err
}

func operatorIdentity() *peerv1.IdentifyResponse {
	return &peerv1.IdentifyResponse{Role: postriderv1.Role_ROLE_OPERATOR, Actor: auth.ActorOperator}
}

// key returns the identity of the usable key that meets a condition on @key, or sql.ErrNoRows.
func (s *IdentityServer) key(ctx context.Context, req *peerv1.IdentifyRequest, condition string, value any) (*peerv1.IdentifyResponse, error) {
	var k key
	err := s.db.Get(ctx, &k, `SELECT `+columns+` FROM api_keys k WHERE `+condition+` AND `+usable, postgres.Args{"key": value, "now": s.now()})
	if err != nil {
		return nil, fmt.Errorf("look up a key: %w", err)
	}
	s.uses.note(k)
	identity := &peerv1.IdentifyResponse{Actor: actor("key", k.ID), ActorName: k.name(), ExpiresAt: timestampOf(k.ExpiresAt)}
	switch {
	case k.Role != nil:
		identity.Role = roles[*k.Role]
		return s.inWorkspace(ctx, req, identity)
	case k.WorkspaceID == nil:
		identity.Role = postriderv1.Role_ROLE_PUBLISHER
	default:
		identity.Role, identity.WorkspaceId, identity.TestMode, identity.Scopes = postriderv1.Role_ROLE_WORKSPACE, *k.WorkspaceID, k.TestMode, k.Scopes
	}
	return identity, nil
}

// session returns the identity of a session's visitor, or sql.ErrNoRows.
func (s *IdentityServer) session(ctx context.Context, req *peerv1.IdentifyRequest) (identity *peerv1.IdentifyResponse, err error) {
	var found struct {
		Actor        string
		ActorName    string  `db:"actor_name"`
		KeyID        *string `db:"key_id"`
		MadeBy       *string `db:"made_by"`
		MakerName    string  `db:"maker_name"`
		WorkspaceID  *string `db:"workspace_id"`
		Scopes       pq.StringArray
		OperatorSeal []byte `db:"operator_seal"`
	}
	err = s.db.Get(ctx, &found, `
		SELECT actor, actor_name, key_id, made_by, coalesce(k.name, '') AS maker_name, s.workspace_id, s.scopes, operator_seal
		FROM sessions s LEFT JOIN api_keys k ON k.id = made_by
		WHERE s.hash = @hash AND NOT is_link AND s.expires_at > @now AND `+usable, postgres.Args{"hash": req.GetKeyHash(), "now": s.now()})
	switch {
	case err != nil:
		return nil, fmt.Errorf("look up a session: %w", err)
	case found.KeyID != nil:
		identity, err = s.key(ctx, req, `id = @key`, *found.KeyID)
	case found.WorkspaceID != nil:
		identity = &peerv1.IdentifyResponse{
			Role: postriderv1.Role_ROLE_WORKSPACE, WorkspaceId: *found.WorkspaceID, Scopes: found.Scopes,
			Actor: found.Actor, ActorName: found.ActorName, Via: auth.ActorOperator,
		}
		if found.MadeBy != nil {
			identity.Via, identity.ViaName = actor("key", *found.MadeBy), found.MakerName
		}
	case s.sealsOf(req.GetKeyHash()).Has(found.OperatorSeal):
		identity, err = s.inWorkspace(ctx, req, operatorIdentity())
	default:
		err = sql.ErrNoRows
	}
	if err != nil {
		return nil, err
	}
	identity.Session = true
	return identity, nil
}

// sealsOf returns the seal that each operator key would have given a session.
func (s *IdentityServer) sealsOf(sessionHash []byte) (seals auth.Secrets) {
	for _, operatorHash := range s.operatorKeys {
		seals = append(seals, operatorSeal(operatorHash, sessionHash))
	}
	return seals
}

// inWorkspace gives an operator's identity the workspace that the request names, if that exists.
func (s *IdentityServer) inWorkspace(ctx context.Context, req *peerv1.IdentifyRequest, identity *peerv1.IdentifyResponse) (*peerv1.IdentifyResponse, error) {
	if req.GetWorkspaceId() == "" {
		return identity, nil
	}
	err := s.db.Get(ctx, &identity.WorkspaceId, `SELECT id FROM workspaces WHERE id = $1`, req.GetWorkspaceId())
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("look up the operator's workspace: %w", err)
	}
	return identity, nil
}

// actor hashes the key's id and not the key, since an adopted key may be weak enough to guess.
func actor(kind, id string) string {
	sum := sha256.Sum256([]byte(id))
	return kind + ":" + hex.EncodeToString(sum[:8])
}
