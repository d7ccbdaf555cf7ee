package backfill

import (
	"slices"
	"time"

	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// A back-fill is the newest maxMatches of the window before its request.
const (
	window     = 24 * time.Hour
	maxMatches = 1000
)

// search decides which stored events one back-fill sends.
type search struct {
	subscription *index.Subscription
	request      *peerv1.Backfill
	lapses       []*peerv1.Interval
}

// since has no counterpart: a batch that read the feed just before the request may be accepted just after it.
func (s search) since() time.Time { return time.UnixMicro(s.request.GetRequestedAt()).Add(-window) }

func (s search) wants(event *history.Event, now time.Time) bool {
	accepted := event.AcceptedAt.UnixMicro()
	lapsed := slices.ContainsFunc(s.lapses, func(lapse *peerv1.Interval) bool {
		return lapse.GetStart() <= accepted && (lapse.GetEnd() == 0 || accepted < lapse.GetEnd())
	})
	return event.FeedPosition < s.request.GetPosition() && !lapsed && event.Stands(now) && s.subscription.Wants(event.ForMatching())
}
