package publish

import (
	"context"
	"fmt"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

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

// outboxRows returns a batch's matches as keyed rows, which leave out the events' data. Most batches
// fit one ordinary row. Revisions go in the first ordinary row, so that a cancellation never waits
// behind a large fan-out, and in every bulk row, since its reader may get there first.
func (b *Batcher) outboxRows(m *matched) (rows []*outbox.KeyedRow, err error) {
	data := make(map[int64][]byte, len(m.events))
	for _, e := range m.events {
		data[e.offset] = e.sent.GetData()
	}
	add := func(topic outbox.Topic, lane string, batch *peerv1.MatchBatch) {
		row := &outbox.KeyedRow{Topic: topic, Lane: lane, Expand: func(firstKey int64) ([]byte, error) {
			return b.expand(batch, firstKey, func(key int64) []byte { return data[key-firstKey] })
		}}
		if err == nil {
			row.Payload, err = proto.Marshal(batch)
		}
		row.Size = len(row.Payload)
		for _, event := range batch.GetEvents() {
			row.Size += len(data[event.GetKey()])
		}
		rows = append(rows, row)
	}

	ordinary, bulk := splitByFanOut(m.events)
	unwritten := m.revisions
	for batch := range packMatches(ordinary, m.at) {
		batch.Revisions, unwritten = unwritten, nil
		add(outbox.Matches, "", batch)
	}
	if len(unwritten) > 0 {
		add(outbox.Matches, "", &peerv1.MatchBatch{Revisions: unwritten})
	}
	for audience, events := range bulk {
		for batch := range packMatches(events, m.at) {
			batch.Revisions = m.revisions
			add(outbox.BulkMatches, audience, batch)
		}
	}
	return rows, err
}

// writeRevisions tells the dispatcher of revisions that come without events.
func writeRevisions(ctx context.Context, db *postgres.DB, revisions []*peerv1.Revision) error {
	if len(revisions) == 0 {
		return nil
	}
	return outbox.Write(ctx, db, outbox.Matches, &peerv1.MatchBatch{Revisions: revisions})
}

// ExpandRows completes keyed rows that are read back from the outbox.
func (b *Batcher) ExpandRows(ctx context.Context, rows []*outbox.Row) error {
	batches := make([]peerv1.MatchBatch, len(rows))
	var keys []int64
	for i, row := range rows {
		if err := proto.Unmarshal(row.Payload, &batches[i]); err != nil {
			return fmt.Errorf("decode row %d: %w", row.ID, err)
		}
		for _, event := range batches[i].GetEvents() {
			keys = append(keys, row.FirstKey+event.GetKey())
		}
	}
	data, err := storedData(ctx, b.db, keys)
	if err != nil {
		return err
	}
	for i, row := range rows {
		if row.Payload, err = b.expand(&batches[i], row.FirstKey, func(key int64) []byte { return data[key] }); err != nil {
			return err
		}
	}
	return nil
}

// expand gives a keyed row's events their keys and their data, in place, and encodes it.
func (b *Batcher) expand(batch *peerv1.MatchBatch, firstKey int64, dataOf func(key int64) []byte) ([]byte, error) {
	for _, event := range batch.GetEvents() {
		event.Key += firstKey
		event.Data = dataOf(event.GetKey())
		event.KeptUntil = event.GetMatchedAt() + b.retention.Microseconds()
		for _, match := range event.GetMatches() {
			match.Key += firstKey
		}
	}
	return proto.Marshal(batch)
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

// packMatches packs matches into rows of bounded size. An event is in
// every row that has a match of it, and so in none if it matched nothing.
func packMatches(events []*accepted, now time.Time) iter.Seq[*peerv1.MatchBatch] {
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

// withMatches returns the event as a keyed row holds it: without data, and with keys that count from the batch's first.
func (e *accepted) withMatches(from, to int, now time.Time) *peerv1.MatchedEvent {
	matches := make([]*peerv1.Match, to-from)
	for i, subscription := range e.matches[from:to] {
		matches[i] = &peerv1.Match{
			Key:            e.offset + 1 + int64(from+i),
			WorkspaceId:    subscription.WorkspaceID,
			SubscriptionId: subscription.ID,
			Generation:     subscription.Generation,
		}
	}
	return &peerv1.MatchedEvent{
		Key:         e.offset,
		Id:          e.id,
		Type:        e.sent.GetType(),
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
