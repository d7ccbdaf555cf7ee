package publish

import (
	"context"
	"iter"
	"time"

	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	// maxOrdinaryMatches is the most that one audience may have in a batch before its rows give way to others.
	maxOrdinaryMatches = 256
	maxRowMatches      = 500
	maxRowBytes        = 4 << 20
)

// writeMatches leaves the matches in the outbox. Most batches fit one ordinary row.
// Revisions go in the first ordinary row, so that a cancellation never waits behind a large
// fan-out, and in every bulk row, since its reader may get there first.
func writeMatches(ctx context.Context, db *postgres.DB, events []*accepted, revisions []*peerv1.Revision, now time.Time) error {
	ordinary, bulk := splitByFanOut(events)
	unwritten := revisions
	for row := range outboxRows(ordinary, now) {
		row.Revisions, unwritten = unwritten, nil
		if err := outbox.Write(ctx, db, outbox.Matches, row); err != nil {
			return err
		}
	}
	if len(unwritten) > 0 {
		if err := outbox.Write(ctx, db, outbox.Matches, &peerv1.MatchBatch{Revisions: revisions}); err != nil {
			return err
		}
	}
	for audience, events := range bulk {
		for row := range outboxRows(events, now) {
			row.Revisions = revisions
			if err := outbox.WriteBulk(ctx, db, audience, row); err != nil {
				return err
			}
		}
	}
	return nil
}

// splitByFanOut keeps each audience's events together and in order.
func splitByFanOut(events []*accepted) (ordinary []*accepted, bulk map[string][]*accepted) {
	matches, bulk := map[string]int{}, map[string][]*accepted{}
	for _, e := range events {
		matches[e.audience] += len(e.matches)
	}
	for _, e := range events {
		if matches[e.audience] > maxOrdinaryMatches {
			bulk[e.audience] = append(bulk[e.audience], e)
		} else {
			ordinary = append(ordinary, e)
		}
	}
	return ordinary, bulk
}

// outboxRows packs matches into rows of bounded size, making one at a time. An
// event is in every row that has a match of it, and so in none if it matched nothing.
func outboxRows(events []*accepted, now time.Time) iter.Seq[*peerv1.MatchBatch] {
	return func(yield func(*peerv1.MatchBatch) bool) {
		row, matches, bytes := &peerv1.MatchBatch{}, 0, 0
		for _, e := range events {
			size := len(e.sent.GetData())
			for from := 0; from < len(e.matches); {
				if matches == maxRowMatches || bytes+size > maxRowBytes {
					if !yield(row) {
						return
					}
					row, matches, bytes = &peerv1.MatchBatch{}, 0, 0
				}
				count := min(len(e.matches)-from, maxRowMatches-matches)
				row.Events = append(row.Events, e.withMatches(from, from+count, now))
				from, matches, bytes = from+count, matches+count, bytes+size
			}
		}
		if matches > 0 {
			yield(row)
		}
	}
}

func (e *accepted) withMatches(from, to int, now time.Time) *peerv1.MatchedEvent {
	matches := make([]*peerv1.Match, to-from)
	for i, subscription := range e.matches[from:to] {
		matches[i] = &peerv1.Match{
			Key:            e.key + 1 + int64(from+i),
			WorkspaceId:    subscription.WorkspaceID,
			SubscriptionId: subscription.ID,
			Generation:     subscription.Generation,
		}
	}
	return &peerv1.MatchedEvent{
		Key:         e.key,
		Id:          e.id,
		Type:        e.sent.GetType(),
		Data:        e.sent.GetData(),
		Audience:    e.audience,
		Subject:     e.sent.GetSubject(),
		OccurredAt:  e.occurredAt(now).UnixMicro(),
		MatchedAt:   now.UnixMicro(),
		Matches:     matches,
		Revision:    e.revision,
		ExpiresAt:   e.expiresAt(),
		TraceParent: e.traceParent,
	}
}
