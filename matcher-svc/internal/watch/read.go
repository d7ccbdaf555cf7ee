package watch

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/paging"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// ListWatchlists implements postriderv1.WatchlistServiceServer.
func (s *Service) ListWatchlists(ctx context.Context, req *postriderv1.ListWatchlistsRequest) (*postriderv1.ListWatchlistsResponse, error) {
	page, err := paging.Parse(req.Limit, req.GetOffset(), paging.DefaultLimit)
	if err != nil {
		return nil, err
	}
	caller := auth.CallerOf(ctx)
	var watches []watch
	if err := s.DB.Select(ctx, &watches, `
		SELECT `+watchColumns+` FROM watches WHERE workspace_id = $1 AND test_mode = $2 AND seq < $3 ORDER BY seq DESC LIMIT $4`,
		caller.WorkspaceID, caller.TestMode, page.Before, page.Fetch()); err != nil {
		return nil, fmt.Errorf("list watches: %w", err)
	}
	watches, next := paging.Cut(page, watches, func(w watch) int64 { return w.Seq })
	reply := &postriderv1.ListWatchlistsResponse{NextOffset: next}
	for _, w := range watches {
		reply.Watchlists = append(reply.Watchlists, w.record())
	}
	return reply, nil
}

// GetWatchlist implements postriderv1.WatchlistServiceServer.
func (s *Service) GetWatchlist(ctx context.Context, req *postriderv1.GetWatchlistRequest) (*postriderv1.Watchlist, error) {
	w, err := s.find(ctx, req.GetId(), "")
	if err != nil {
		return nil, err
	}
	return w.record(), nil
}

// find reads one of the caller's watches, with a locking clause or none.
func (s *Service) find(ctx context.Context, id, locking string) (w watch, err error) {
	caller := auth.CallerOf(ctx)
	err = s.DB.Get(ctx, &w, `SELECT `+watchColumns+` FROM watches WHERE id = $1 AND workspace_id = $2 AND test_mode = $3 `+locking,
		id, caller.WorkspaceID, caller.TestMode)
	if errors.Is(err, sql.ErrNoRows) {
		return w, fault.Missing("watch", id)
	}
	if err != nil {
		return w, fmt.Errorf("read a watch: %w", err)
	}
	return w, nil
}
