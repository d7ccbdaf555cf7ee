package apikey

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"embed"
	"errors"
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

const (
	sessionLife = 8 * time.Hour
	// maxSessions bounds the rows that a key can make.
	maxSessions = 1000
)

//go:embed migrations
var migrations embed.FS

// Migrations adds to the tables of the schema package, and must run after it.
func Migrations() postgres.Migrations { return postgres.Migrations{Owner: "apikey", Files: migrations} }

// Sessions implements postriderv1.SessionServiceServer.
type Sessions struct {
	postriderv1.UnimplementedSessionServiceServer

	db           *postgres.DB
	now          func() time.Time
	operatorKeys auth.Secrets
	portal       *postriderv1.Portal
}

// NewSessions returns the sessions and portal links in db.
func NewSessions(db *postgres.DB, now func() time.Time, operatorKeys auth.Secrets, portal *postriderv1.Portal) *Sessions {
	return &Sessions{db: db, now: now, operatorKeys: operatorKeys, portal: portal}
}

// GetPortal implements postriderv1.SessionServiceServer.
func (s *Sessions) GetPortal(context.Context, *postriderv1.GetPortalRequest) (*postriderv1.Portal, error) {
	return s.portal, nil
}

func (s *Sessions) newSession() (session *postriderv1.Session, hash []byte) {
	token := generate("session")
	return &postriderv1.Session{Token: token, ExpiresAt: timestamppb.New(s.now().Add(sessionLife))}, auth.HashKey(token)
}

// operatorSeal takes the token's hash, so that two sessions do not show that they share a key.
func operatorSeal(operatorHash, sessionHash []byte) []byte {
	seal := sha256.Sum256(slices.Concat(operatorHash, sessionHash))
	return seal[:]
}

// OpenSession implements postriderv1.SessionServiceServer. It takes only a key, or a session could renew itself for ever.
// A stored key's oldest sessions end to make room.
func (s *Sessions) OpenSession(ctx context.Context, _ *postriderv1.OpenSessionRequest) (*postriderv1.Session, error) {
	session, hash := s.newSession()
	keyHash, expires, who := auth.HashKey(auth.PresentedKey(ctx)), session.GetExpiresAt().AsTime(), auth.CallerOf(ctx).Actor
	var err error
	if s.operatorKeys.Has(keyHash) {
		_, err = s.db.Exec(ctx, `INSERT INTO sessions (hash, is_link, expires_at, actor, operator_seal) VALUES ($1, false, $2, $3, $4)`,
			hash, expires, who, operatorSeal(keyHash, hash))
	} else {
		err = s.db.Get(ctx, new(bool), `
			WITH opener AS (SELECT * FROM api_keys k WHERE hash = @key AND `+usable+`),
			ended AS (
				DELETE FROM sessions WHERE hash = ANY(ARRAY(
					SELECT hash FROM sessions WHERE key_id = (SELECT id FROM opener) ORDER BY expires_at DESC OFFSET @kept LIMIT 100)))
			INSERT INTO sessions (hash, is_link, expires_at, actor, workspace_id, test_mode, scopes, key_id)
			SELECT @hash, false, @expires_at, @actor, workspace_id, test_mode, scopes, id FROM opener
			RETURNING true`, postgres.Args{"hash": hash, "expires_at": expires, "actor": who, "key": keyHash, "kept": maxSessions - 1, "now": s.now()})
	}
	// The references fail if the workspace was erased during the statement.
	if errors.Is(err, sql.ErrNoRows) || postgres.Violates(err, "sessions_workspace_id_fkey") || postgres.Violates(err, "sessions_key_id_fkey") {
		return nil, fault.New(fault.Unauthenticated, "a session needs a workspace's key or an operator's")
	} else if err != nil {
		return nil, fmt.Errorf("store a session: %w", err)
	}
	return session, nil
}

// CloseSession implements postriderv1.SessionServiceServer.
func (s *Sessions) CloseSession(ctx context.Context, _ *postriderv1.CloseSessionRequest) (*postriderv1.CloseSessionResponse, error) {
	if _, err := s.db.Exec(ctx, `DELETE FROM sessions WHERE hash = $1`, auth.HashKey(auth.PresentedKey(ctx))); err != nil {
		return nil, fmt.Errorf("end a session: %w", err)
	}
	return &postriderv1.CloseSessionResponse{}, nil
}

// Prune deletes expired sessions and links, in small steps.
func (s *Sessions) Prune(ctx context.Context) error {
	return s.db.DeleteInSteps(ctx, `
		DELETE FROM sessions WHERE hash = ANY(ARRAY(SELECT hash FROM sessions WHERE expires_at <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED))`, s.now())
}

const (
	linkLife = 10 * time.Minute
	linkPath = "/dashboard/enter?token="
)

// CreatePortalLink implements postriderv1.SessionServiceServer.
func (s *Sessions) CreatePortalLink(ctx context.Context, req *postriderv1.CreatePortalLinkRequest) (*postriderv1.PortalLink, error) {
	caller, now, token := auth.CallerOf(ctx), s.now(), generate("link")
	visit, visitor, scopes := actor("portal", ident.New("link")), strings.TrimSpace(req.GetActor()), linkScopes(caller, req.GetReadOnly())
	err := s.db.InTx(ctx, func(ctx context.Context) error {
		stored, err := s.db.Exec(ctx, `
			INSERT INTO sessions (hash, is_link, expires_at, actor, actor_name, workspace_id, scopes, made_by)
			SELECT @hash, true, @expires_at, @visit, @visitor, id, @scopes,
				coalesce((SELECT id FROM api_keys WHERE hash = @maker), (SELECT key_id FROM sessions WHERE hash = @maker))
			FROM workspaces WHERE id = @workspace_id FOR KEY SHARE`, postgres.Args{
			"hash": auth.HashKey(token), "expires_at": now.Add(linkLife), "visit": visit, "visitor": visitor, "scopes": pq.Array(scopes),
			"maker": auth.HashKey(auth.PresentedKey(ctx)), "workspace_id": req.GetWorkspaceId(),
		})
		if err != nil {
			return fmt.Errorf("store a portal link: %w", err)
		}
		if stored == 0 {
			return fault.Missing("workspace", req.GetWorkspaceId())
		}
		return audittrail.WriteOperator(ctx, s.db, caller, now, req.GetWorkspaceId(), audittrail.Entry{
			Action: "portal_link.created", Target: visit, TargetName: visitor, Changes: audittrail.Changed("scopes", nil, scopes),
		})
	})
	if err != nil {
		return nil, err
	}
	return &postriderv1.PortalLink{Url: linkPath + token, ExpiresAt: timestamppb.New(now.Add(linkLife))}, nil
}

// linkScopes gives a visitor no right that the link's maker lacks.
func linkScopes(maker auth.Caller, readOnly bool) []string {
	switch {
	case readOnly:
		return auth.ReadScopes()
	case maker.Role == postriderv1.Role_ROLE_OPERATOR:
		return auth.AllScopes()
	default:
		return append(auth.ReadScopes(), auth.Support)
	}
}

// RedeemPortalLink implements postriderv1.SessionServiceServer.
func (s *Sessions) RedeemPortalLink(ctx context.Context, req *postriderv1.RedeemPortalLinkRequest) (*postriderv1.Session, error) {
	session, hash := s.newSession()
	redeemed, err := s.db.Exec(ctx, `
		UPDATE sessions s SET hash = @session, is_link = false, expires_at = @expires_at
		WHERE hash = @link AND is_link AND expires_at > @now AND NOT EXISTS (SELECT FROM api_keys k WHERE k.id = s.made_by AND NOT `+usable+`)`,
		postgres.Args{"session": hash, "expires_at": session.GetExpiresAt().AsTime(), "link": auth.HashKey(req.GetToken()), "now": s.now()})
	if err != nil {
		return nil, fmt.Errorf("redeem a portal link: %w", err)
	}
	if redeemed == 0 {
		return nil, fault.New(fault.Unauthenticated, "this link has been used or has expired; ask for a new one")
	}
	return session, nil
}
