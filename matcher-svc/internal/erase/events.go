package erase

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// scanRows is how many events one call looks through for a subject. An index of subjects would slow every publish.
const scanRows = 10_000

// Events implements peerv1.EventEraserServiceServer. An erased event keeps its row until it is pruned,
// with empty data, so that a publisher who sends it again gets a duplicate and does not bring it back.
type Events struct {
	peerv1.UnimplementedEventEraserServiceServer

	DB      *postgres.DB
	Replies *idempotency.Replies
}

type found struct {
	Key        int64
	ID, Type   string
	OccurredAt time.Time `db:"occurred_at"`
	Wanted     bool
}

// FindErasable implements peerv1.EventEraserServiceServer.
func (s *Events) FindErasable(ctx context.Context, req *peerv1.FindErasableRequest) (*peerv1.FindErasableResponse, error) {
	query := `SELECT key, id, type, occurred_at, octet_length(data) > 0 AS wanted FROM events WHERE audience = @audience AND id = @id`
	if req.GetSubject() != "" {
		// The last of a full scan comes too, as the place to go on from.
		query = `
			SELECT key, id, type, occurred_at, wanted FROM (
				SELECT *, row_number() OVER (ORDER BY key DESC) AS nth FROM (
					SELECT key, id, type, occurred_at, subject IS NOT DISTINCT FROM @subject AS wanted FROM events
					WHERE (audience, key) < (@audience, @before) AND (audience, key) >= (@audience, @from)
					ORDER BY audience DESC, key DESC LIMIT @scan) AS scanned
			) AS numbered WHERE wanted OR nth = @scan ORDER BY key DESC LIMIT @limit`
	}
	var rows []found
	err := s.DB.Select(ctx, &rows, query, postgres.Args{
		"audience": req.GetAudience(), "id": req.GetId(), "subject": req.GetSubject(),
		"from": req.GetFromKey(), "before": req.GetBeforeKey(), "scan": scanRows, "limit": erasure.StepRows,
	})
	if err != nil {
		return nil, fmt.Errorf("find events to erase: %w", err)
	}
	var reply peerv1.FindErasableResponse
	for _, row := range rows {
		if row.Wanted {
			reply.Events = append(reply.Events, &peerv1.ErasableEvent{Key: row.Key, Id: row.ID, Type: row.Type, OccurredAt: row.OccurredAt.UnixMicro()})
		}
		if req.GetSubject() != "" {
			reply.BeforeKey = row.Key
		} else {
			reply.ErasedBefore = !row.Wanted
		}
	}
	return &reply, nil
}

// EraseContents implements peerv1.EventEraserServiceServer.
func (s *Events) EraseContents(ctx context.Context, req *peerv1.EraseContentsRequest) (*peerv1.EraseContentsResponse, error) {
	_, err := s.DB.Exec(ctx, `
		WITH forgotten AS (DELETE FROM sources WHERE source = @source AND number < @before)
		UPDATE events SET data = '', subject = NULL, revision = NULL, source = NULL, revision_number = NULL WHERE key = ANY(@keys)`,
		postgres.Args{"keys": pq.Int64Array(req.GetKeys()), "source": req.GetSource(), "before": req.GetBeforeKey()})
	if err != nil {
		return nil, fmt.Errorf("erase %d events: %w", len(req.GetKeys()), err)
	}
	if len(req.GetKeys()) > 0 {
		// A filter check or a late match that has read the events may be about to store what it read.
		if err := errors.Join(s.DB.AwaitWriters(ctx, "idempotent_replies"), history.AwaitCopies(ctx, s.DB)); err != nil {
			return nil, err
		}
	}
	if err := s.Replies.EraseEvents(ctx, req.GetKeys()); err != nil {
		return nil, err
	}
	lastRow, err := outbox.LastRow(ctx, s.DB)
	return &peerv1.EraseContentsResponse{LastRow: lastRow}, err
}

// CheckAcknowledged implements peerv1.EventEraserServiceServer.
func (s *Events) CheckAcknowledged(ctx context.Context, req *peerv1.CheckAcknowledgedRequest) (*peerv1.CheckAcknowledgedResponse, error) {
	acknowledged, err := outbox.Acknowledged(ctx, s.DB, req.GetLastRow(), req.GetAudience(), outbox.Matches, outbox.BulkMatches)
	return &peerv1.CheckAcknowledgedResponse{Acknowledged: acknowledged}, err
}
