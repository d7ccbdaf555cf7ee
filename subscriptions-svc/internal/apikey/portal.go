package apikey

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	linkLife = 10 * time.Minute
	linkPath = "/dashboard/enter?token="
)

// CreatePortalLink implements postriderv1.SessionServiceServer.
func (s *Sessions) CreatePortalLink(ctx context.Context, req *postriderv1.CreatePortalLinkRequest) (*postriderv1.PortalLink, error) {
	scopes := auth.AllScopes()
	if req.GetReadOnly() {
		scopes = []string{auth.ReadWatchlists, auth.ReadWebhooks}
	}
	token, expires := generate("link"), s.now().Add(linkLife)
	stored, err := s.db.Exec(ctx, `
		INSERT INTO sessions (hash, is_link, expires_at, actor, workspace_id, scopes) SELECT $1, true, $2, $3, id, $4 FROM workspaces WHERE id = $5`,
		auth.HashKey(token), expires, actor("portal", ident.New("link")), pq.Array(scopes), req.GetWorkspaceId())
	if err != nil {
		return nil, fmt.Errorf("store a portal link: %w", err)
	}
	if stored == 0 {
		return nil, fault.Missing("workspace", req.GetWorkspaceId())
	}
	return &postriderv1.PortalLink{Url: linkPath + token, ExpiresAt: timestamppb.New(expires)}, nil
}

// RedeemPortalLink implements postriderv1.SessionServiceServer.
func (s *Sessions) RedeemPortalLink(ctx context.Context, req *postriderv1.RedeemPortalLinkRequest) (*postriderv1.Session, error) {
	session, hash := s.newSession()
	redeemed, err := s.db.Exec(ctx, `
		UPDATE sessions SET hash = $1, is_link = false, expires_at = $2 WHERE hash = $3 AND is_link AND expires_at > $4`,
		hash, session.GetExpiresAt().AsTime(), auth.HashKey(req.GetToken()), s.now())
	if err != nil {
		return nil, fmt.Errorf("redeem a portal link: %w", err)
	}
	if redeemed == 0 {
		return nil, fault.New(fault.Unauthenticated, "this link has been used or has expired; ask for a new one")
	}
	return session, nil
}
