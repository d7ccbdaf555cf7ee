package history

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	"github.com/postrider-dev/postrider/matcher-svc/internal/keys"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// ByKeys returns, oldest first, the first of the events with the given keys, past the retention too.
func (h History) ByKeys(ctx context.Context, keys []int64) (Page, error) {
	page, err := h.page(ctx, oldestFirst, `SELECT key, octet_length(data) AS bytes FROM events WHERE key = ANY ($3::bigint[]) AND `+unerased, pq.Int64Array(keys))
	if err != nil {
		return Page{}, fmt.Errorf("read %d events by key: %w", len(keys), err)
	}
	return page, nil
}

// MatchedAt is Message for a match that is made later than the event was accepted.
func (e *Event) MatchedAt(now time.Time) *peerv1.MatchedEvent {
	message := e.Message()
	message.MatchedAt = now.UnixMicro()
	return message
}

// MatchLate matches each event to the subscription as of now, under fresh keys that rise in the given order.
func (h History) MatchLate(ctx context.Context, events []*Event, to *index.Subscription) ([]*peerv1.MatchedEvent, error) {
	if len(events) == 0 {
		return nil, nil
	}
	now := h.Now()
	first, err := keys.Reserve(ctx, h.DB, len(events), now)
	if err != nil {
		return nil, err
	}
	matched := make([]*peerv1.MatchedEvent, len(events))
	for i, event := range events {
		matched[i] = event.MatchedAt(now)
		matched[i].Matches = []*peerv1.Match{{Key: first + int64(i), WorkspaceId: to.WorkspaceID, SubscriptionId: to.ID, Generation: to.Generation}}
	}
	return matched, nil
}
