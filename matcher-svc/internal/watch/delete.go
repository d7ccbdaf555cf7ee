package watch

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// DeleteWatchlist implements postriderv1.WatchlistServiceServer.
func (s *Service) DeleteWatchlist(ctx context.Context, req *postriderv1.DeleteWatchlistRequest) (*postriderv1.DeleteWatchlistResponse, error) {
	err := s.DB.InTx(ctx, func(ctx context.Context) error {
		w, err := s.lock(ctx, req.GetId())
		if err != nil {
			return err
		}
		if _, err := s.DB.Exec(ctx, `DELETE FROM watches WHERE seq = $1`, w.Seq); err != nil {
			return fmt.Errorf("remove a watch: %w", err)
		}
		return audittrail.Record(ctx, s.DB, auth.CallerOf(ctx), s.Now(), "watchlist.deleted", w.ID)
	})
	if err != nil {
		return nil, err
	}
	return &postriderv1.DeleteWatchlistResponse{Deleted: req.GetId()}, nil
}
