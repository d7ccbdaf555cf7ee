package feed

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// A page ends at whichever limit comes first, and always has room for one row.
const (
	pageRows  = 10_000
	pageBytes = 4 << 20
)

// Changes implements peerv1.FeedServiceServer. Readers call it once per batch
// and there is seldom news, so that case costs one read of one row.
func (s *Server) Changes(ctx context.Context, req *peerv1.ChangesRequest) (*peerv1.ChangesResponse, error) {
	if req.GetLimit() < 0 {
		return nil, fault.Invalid("limit: must not be negative")
	}
	head, err := s.head(ctx)
	if err != nil {
		return nil, err
	}
	page := &peerv1.ChangesResponse{Position: head}
	if head <= req.GetSince() || req.GetLimit() == 0 {
		return page, nil
	}

	err = s.db.InSnapshot(ctx, func(ctx context.Context) (err error) {
		if page.Position, page.More, err = s.pageEnd(ctx, req.GetSince(), min(req.GetLimit(), pageRows)); err != nil {
			return err
		}
		if page.Workspaces, err = s.workspaces(ctx, req.GetSince(), page.GetPosition()); err != nil {
			return err
		}
		if page.EventTypes, err = s.eventTypes(ctx, req.GetSince(), page.GetPosition()); err != nil {
			return err
		}
		page.Subscriptions, err = s.subscriptions(ctx, req.GetSince(), page.GetPosition())
		return err
	})
	return page, err
}

// pageEnd returns the position before the first row that does not fit, or the head if all do.
func (s *Server) pageEnd(ctx context.Context, since int64, limit int32) (end int64, more bool, err error) {
	var page struct {
		Position int64
		More     bool
	}
	err = s.db.Get(ctx, &page, `
		WITH changed AS (
			(SELECT position, 12 * cardinality(lapses) AS bytes FROM workspaces WHERE position > $1 ORDER BY position LIMIT $2 + 1)
			UNION ALL
			(SELECT position, feed_bytes FROM subscriptions WHERE position > $1 ORDER BY position LIMIT $2 + 1)
			UNION ALL
			(SELECT position, octet_length(schema) FROM event_types WHERE position > $1 ORDER BY position LIMIT $2 + 1)
		), measured AS (
			SELECT position, row_number() OVER so_far AS nth, sum(bytes) OVER so_far - bytes AS bytes_before
			FROM changed WINDOW so_far AS (ORDER BY position ROWS UNBOUNDED PRECEDING)
		)
		SELECT coalesce(min(position) - 1, (SELECT position FROM feed_head)) AS position, count(*) > 0 AS more
		FROM measured WHERE nth > $2 OR bytes_before >= $3`,
		since, limit, pageBytes)
	if err != nil {
		return 0, false, fmt.Errorf("measure a page of changes: %w", err)
	}
	return page.Position, page.More, nil
}

func (s *Server) workspaces(ctx context.Context, since, end int64) ([]*peerv1.Workspace, error) {
	var rows []struct{ Workspace workspaceRow }
	err := s.db.Select(ctx, &rows, `
		SELECT `+workspaceColumns+` FROM workspaces w WHERE position > $1 AND position <= $2 ORDER BY position`, since, end)
	if err != nil {
		return nil, fmt.Errorf("read changed workspaces: %w", err)
	}
	changed := make([]*peerv1.Workspace, len(rows))
	for i, row := range rows {
		changed[i] = row.Workspace.message()
	}
	return changed, nil
}

func (s *Server) subscriptions(ctx context.Context, since, end int64) ([]*peerv1.Subscription, error) {
	var rows []subscriptionRow
	err := s.db.Select(ctx, &rows, `
		SELECT `+subscriptionColumns+` FROM subscriptions s WHERE position > $1 AND position <= $2 ORDER BY position`, since, end)
	if err != nil {
		return nil, fmt.Errorf("read changed subscriptions: %w", err)
	}
	changed := make([]*peerv1.Subscription, len(rows))
	for i, row := range rows {
		changed[i] = row.message()
	}
	return changed, nil
}

func (s *Server) eventTypes(ctx context.Context, since, end int64) ([]*peerv1.EventType, error) {
	var changed []*peerv1.EventType
	err := s.db.Select(ctx, &changed, `
		SELECT name, schema FROM event_types WHERE position > $1 AND position <= $2 ORDER BY position`, since, end)
	if err != nil {
		return nil, fmt.Errorf("read changed event types: %w", err)
	}
	return changed, nil
}
