// Package quota owns the daily limit on a workspace's events. An event counts
// once for a workspace, however many of its subscriptions match. Decisions are
// made under the lock on the workspace's usage, so they are exact across replicas.
package quota

import (
	"context"
	"slices"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/fault"
)

// Insert stores deliveries as store.Insert does, but records as failed those whose event finds no room.
func Insert(ctx context.Context, l store.Store, now time.Time, events []*delivery.Event, matches []store.Match,
	destinations map[string]*destination.Destination,
) (inserted int64, err error) {
	var limited []*store.Match
	var shares []store.Share
	for i, match := range matches {
		if match.Status == delivery.Pending && !match.Free && destinations[match.SubscriptionID].MaxEventsPerDay != nil {
			limited, shares = append(limited, &matches[i]), append(shares, shareOf(match.Queued))
		}
	}
	if len(limited) == 0 {
		return l.Insert(ctx, now, events, matches)
	}

	// Every workspace is locked now, in one order, since the insert counts for the unlimited ones too.
	workspaceIDs := make([]string, len(matches))
	for i, match := range matches {
		workspaceIDs[i] = match.WorkspaceID
	}
	err = l.InTx(ctx, func(ctx context.Context) error {
		used, err := l.AddUsage(ctx, now, 0, workspaceIDs...)
		if err != nil {
			return err
		}
		admitted, err := l.QuotaDecisions(ctx, shares)
		if err != nil {
			return err
		}
		for i, match := range limited {
			if _, decided := admitted[shares[i]]; !decided {
				admitted[shares[i]] = used[match.WorkspaceID] < *destinations[match.SubscriptionID].MaxEventsPerDay
				used[match.WorkspaceID]++
			}
			if !admitted[shares[i]] {
				match.Status, match.ErrorCode = delivery.Failed, delivery.CodeQuotaExceeded
			}
		}
		inserted, err = l.Insert(ctx, now, events, matches)
		return err
	})
	return inserted, err
}

// AdmitReplays counts the events of one subscription's deliveries that the quota once refused, and
// drops those for which there is still no room. Requeue the rest in the same transaction.
func AdmitReplays(ctx context.Context, l store.Store, now time.Time, to *destination.Destination, records []store.Record) ([]store.Record, error) {
	var shares []store.Share
	for _, record := range records {
		if record.OverQuota {
			shares = append(shares, shareOf(record.Queued))
		}
	}
	if len(shares) == 0 {
		return records, nil
	}
	used, err := l.AddUsage(ctx, now, 0, to.WorkspaceID)
	if err != nil {
		return nil, err
	}
	counted, err := l.QuotaDecisions(ctx, shares)
	if err != nil {
		return nil, err
	}
	var added int64
	records = slices.DeleteFunc(records, func(record store.Record) bool {
		if !record.OverQuota || counted[shareOf(record.Queued)] {
			return false
		}
		if to.MaxEventsPerDay != nil && used[to.WorkspaceID]+added >= *to.MaxEventsPerDay {
			return true
		}
		added++
		return false
	})
	_, err = l.AddUsage(ctx, now, added, to.WorkspaceID)
	return records, err
}

// Exceeded is the refusal of a replay that finds no room.
func Exceeded(now time.Time) error {
	const day = 24 * time.Hour
	return fault.New(fault.QuotaExceeded, "today's quota of events is used up; retry after midnight UTC, or have the quota raised").
		After(now.Truncate(day).Add(day).Sub(now))
}

func shareOf(q delivery.Queued) store.Share {
	return store.Share{WorkspaceID: q.WorkspaceID, EventKey: q.EventKey}
}
