package history

import (
	"context"

	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	"github.com/postrider-dev/postrider/matcher-svc/internal/keys"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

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
		matched[i] = event.Message()
		matched[i].MatchedAt = now.UnixMicro()
		matched[i].Matches = []*peerv1.Match{{Key: first + int64(i), WorkspaceId: to.WorkspaceID, SubscriptionId: to.ID, Generation: to.Generation}}
	}
	return matched, nil
}
