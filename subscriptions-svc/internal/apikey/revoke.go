package apikey

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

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
		return s.audit(ctx, now, "key.revoked", revoked)
	})
	if err != nil {
		return nil, err
	}
	return &postriderv1.RevokeKeyResponse{Deleted: req.GetId()}, nil
}
