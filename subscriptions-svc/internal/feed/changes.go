package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// A page ends at whichever limit comes first, and always has room for one row.
const (
	pageRows  = 10_000
	pageBytes = 4 << 20
)

// longPoll bounds the wait of a reader whose notification was lost, and is under the deadline of calls between services.
const longPoll = 8 * time.Second

// Changes implements peerv1.FeedServiceServer. Readers call it once per batch
// and there is seldom news, so that case costs one read of one row.
func (s *Server) Changes(ctx context.Context, req *peerv1.ChangesRequest) (*peerv1.ChangesResponse, error) {
	if req.GetLimit() < 0 {
		return nil, fault.Invalid("limit: must not be negative")
	}
	written := s.written.Next() // before the query, so that no commit falls between the two
	head, err := s.head(ctx)
	if err == nil && req.GetWait() && head.Position <= req.GetSince() {
		select {
		case <-written:
			head, err = s.head(ctx)
		case <-time.After(longPoll):
		case <-s.stopping:
		case <-ctx.Done():
		}
	}
	if err != nil {
		return nil, err
	}
	page := &peerv1.ChangesResponse{Position: head.Position, OperatorKeysPosition: head.OperatorKeys, LeaseMs: int32(readLease.Milliseconds())}
	if head.Position <= req.GetSince() || req.GetLimit() == 0 {
		return page, nil
	}

	err = s.db.InSnapshot(ctx, func(ctx context.Context) error {
		end, err := s.pageEnd(ctx, req.GetSince(), min(req.GetLimit(), pageRows), req.GetWithoutRules())
		page.Position, page.More = end.Position, end.More
		if err == nil && end.Workspaces {
			page.Workspaces, err = s.workspaces(ctx, req.GetSince(), end.Position)
		}
		if err == nil && end.EventTypes {
			page.EventTypes, err = s.eventTypes(ctx, req.GetSince(), end.Position)
		}
		if err == nil && end.Subscriptions {
			page.Subscriptions, err = s.subscriptions(ctx, req.GetSince(), end.Position, req.GetWithoutRules())
		}
		return err
	})
	return page, err
}

type pageEnd struct {
	// Position is the one before the first row that does not fit, or the head if all do.
	Position int64
	More     bool
	// These say which tables have changed, since a publish waits for each that is read.
	Workspaces, Subscriptions bool
	EventTypes                bool `db:"event_types"`
}

func (s *Server) pageEnd(ctx context.Context, since int64, limit int32, withoutRules bool) (end pageEnd, err error) {
	err = s.db.Get(ctx, &end, `
		WITH changed AS (
			(SELECT 'workspace' AS kind, position, 12 * cardinality(lapses) AS bytes FROM workspaces WHERE position > @since ORDER BY position LIMIT @rows + 1)
			UNION ALL
			(SELECT 'workspace', position, 0 FROM erasures WHERE position > @since ORDER BY position LIMIT @rows + 1)
			UNION ALL
			(SELECT 'subscription', position, CASE WHEN @without_rules THEN 12 * cardinality(pauses) ELSE feed_bytes END
			FROM subscriptions WHERE position > @since ORDER BY position LIMIT @rows + 1)
			UNION ALL
			(SELECT 'event_type', position, octet_length(schema) FROM event_types WHERE position > @since ORDER BY position LIMIT @rows + 1)
		), measured AS (
			SELECT position, row_number() OVER so_far AS nth, sum(bytes) OVER so_far - bytes AS bytes_before
			FROM changed WINDOW so_far AS (ORDER BY position ROWS UNBOUNDED PRECEDING)
		)
		SELECT coalesce(min(position) - 1, (SELECT position FROM feed_head)) AS position, count(*) > 0 AS more,
			EXISTS (SELECT FROM changed WHERE kind = 'workspace') AS workspaces,
			EXISTS (SELECT FROM changed WHERE kind = 'subscription') AS subscriptions,
			EXISTS (SELECT FROM changed WHERE kind = 'event_type') AS event_types
		FROM measured WHERE nth > @rows OR bytes_before >= @bytes`,
		postgres.Args{"since": since, "rows": limit, "bytes": pageBytes, "without_rules": withoutRules})
	if err != nil {
		return end, fmt.Errorf("measure a page of changes: %w", err)
	}
	return end, nil
}

func (s *Server) workspaces(ctx context.Context, since, end int64) ([]*peerv1.Workspace, error) {
	var rows []struct{ Workspace workspaceRow }
	err := s.db.Select(ctx, &rows, `
		SELECT `+workspaceColumns+`, false AS "workspace.erased" FROM workspaces w WHERE position > $1 AND position <= $2
		UNION ALL
		SELECT workspace_id, position, '', true, '{}', true FROM erasures WHERE position > $1 AND position <= $2
		ORDER BY 2`, since, end)
	if err != nil {
		return nil, fmt.Errorf("read changed workspaces: %w", err)
	}
	changed := make([]*peerv1.Workspace, len(rows))
	for i, row := range rows {
		changed[i] = row.Workspace.message()
	}
	return changed, nil
}

// subscriptions leaves out those of erased workspaces, which are deleted later.
func (s *Server) subscriptions(ctx context.Context, since, end int64, withoutRules bool) ([]*peerv1.Subscription, error) {
	var rows []subscriptionRow
	err := s.db.Select(ctx, &rows, `
		SELECT `+subscriptionColumns(withoutRules)+` FROM subscriptions s
		WHERE position > $1 AND position <= $2 AND EXISTS (SELECT FROM workspaces WHERE id = s.workspace_id OFFSET 0) ORDER BY position`, since, end)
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
