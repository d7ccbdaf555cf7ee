package apikey

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/paging"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// ListKeys implements postriderv1.KeyServiceServer.
func (s *Server) ListKeys(ctx context.Context, req *postriderv1.ListKeysRequest) (*postriderv1.ListKeysResponse, error) {
	page, err := paging.Parse(req.Limit, req.GetOffset(), paging.DefaultLimit)
	if err != nil {
		return nil, err
	}
	var found []key
	err = s.db.Select(ctx, &found, `
		SELECT `+columns+` FROM api_keys
		WHERE revoked_at IS NULL AND ($1 = '' OR workspace_id = $1) AND ordinal < $2
		ORDER BY ordinal DESC LIMIT $3`,
		req.GetWorkspaceId(), page.Before, page.Fetch())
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
