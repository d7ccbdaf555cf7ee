package intake

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func merge(rows []*peerv1.OutboxRow) (*peerv1.MatchBatch, error) {
	var batch peerv1.MatchBatch
	for _, row := range rows {
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(row.GetPayload(), &batch); err != nil {
			return nil, fmt.Errorf("decode row %d: %w", row.GetId(), err)
		}
	}
	return &batch, nil
}

// unpack returns a batch's matches. An event is Uncopied if the matcher keeps its data until neededUntil.
func unpack(batch *peerv1.MatchBatch, neededUntil int64) (matches []*store.Match) {
	events := make(map[int64]*delivery.Event, len(batch.GetEvents())) // an event may be in several rows
	for _, matched := range batch.GetEvents() {
		event := events[matched.GetKey()]
		if event == nil {
			event = EventOf(matched)
			event.Uncopied = matched.GetKeptUntil() >= neededUntil
			events[event.Key] = event
		}
		for _, match := range matched.GetMatches() {
			matches = append(matches, &store.Match{
				Queued: delivery.Queued{
					Ref:            delivery.Ref{WorkspaceID: match.GetWorkspaceId(), Key: match.GetKey()},
					SubscriptionID: match.GetSubscriptionId(),
					EventKey:       event.Key,
					Weight:         event.Weight(),
					DueAt:          time.UnixMicro(matched.GetMatchedAt()),
				},
				Generation: match.GetGeneration(),
				Event:      event,
			})
		}
	}
	return matches
}

// EventOf converts an event from the matcher.
func EventOf(matched *peerv1.MatchedEvent) *delivery.Event {
	event := &delivery.Event{
		Key:         matched.GetKey(),
		ID:          matched.GetId(),
		Type:        matched.GetType(),
		Audience:    matched.GetAudience(),
		Subject:     matched.GetSubject(),
		OccurredAt:  time.UnixMicro(matched.GetOccurredAt()),
		Data:        matched.GetData(),
		Source:      matched.GetRevision().GetSource(),
		Revision:    matched.GetRevision().GetNumber(),
		TraceParent: matched.GetTraceParent(),
	}
	if expiresAt := matched.GetExpiresAt(); expiresAt != 0 {
		event.ExpiresAt = time.UnixMicro(max(expiresAt, 1)) // the year 1 would read as never
	}
	return event
}

// revisionsOf returns the highest revision of each source that the batch mentions.
func revisionsOf(batch *peerv1.MatchBatch) map[string]int64 {
	highest := map[string]int64{}
	note := func(revision *peerv1.Revision) {
		if revision.GetNumber() > highest[revision.GetSource()] {
			highest[revision.GetSource()] = revision.GetNumber()
		}
	}
	for _, revision := range batch.GetRevisions() {
		note(revision)
	}
	for _, event := range batch.GetEvents() {
		note(event.GetRevision())
	}
	return highest
}
