package filtercheck

import (
	"context"
	"math"
	"time"

	"github.com/postrider-dev/postrider/internal/spell"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const window = 24 * time.Hour

// One check stops at whichever of these it reaches first.
const (
	maxExamined = 10_000
	maxBytes    = 32 << 20
	maxDuration = 2 * time.Second
)

type tally struct {
	matched, examined int64
	truncated         bool
}

// count tries the subscription on the last day's events, newest first. Those that came during a lapse never match.
func (s *Service) count(ctx context.Context, subscription *index.Subscription, lapses []*peerv1.Interval) (tally, error) {
	// Running out of this ends the count between two events, and is no error.
	budget, cancel := context.WithTimeout(ctx, maxDuration)
	defer cancel()

	var counted tally
	since, before, bytes := s.History.Now().Add(-window), int64(math.MaxInt64), 0
	for {
		page, err := s.History.ScanBack(ctx, subscription.WorkspaceID, since, before)
		if err != nil {
			return tally{}, err
		}
		for _, event := range page.Events {
			if counted.examined == maxExamined || bytes >= maxBytes || budget.Err() != nil {
				counted.truncated = true
				return counted, nil
			}
			if !spell.Covers(lapses, event.AcceptedAt) && subscription.Wants(event.ForMatching()) {
				counted.matched++
			}
			counted.examined++
			before, bytes = event.Key, bytes+len(event.Data)
		}
		if !page.More {
			return counted, nil
		}
	}
}
