package replay

import (
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/fault"
)

// Obstacle is what keeps a delivery from being sent by hand.
type Obstacle struct {
	// Reason is its name in the API.
	Reason string
	// Refusal is the answer to a request that meets it.
	Refusal error
}

// The reasons that are no error code and no value of waiting_for.
const (
	reasonRemoved      = "removed"
	reasonDataGone     = "data_gone"
	reasonReplayLimit  = "replay_limit"
	reasonReplayWindow = "replay_window"
	reasonInProgress   = "in_progress"
)

func notRetryable(reason, detail string) *Obstacle {
	return &Obstacle{reason, fault.New(fault.NotRetryable, "%s", detail)}
}

// DataGone is the obstacle of a delivery whose event's data has been pruned.
func DataGone() *Obstacle { return notRetryable(reasonDataGone, "the event's data is no longer kept") }

func waitsInLine() *Obstacle {
	return notRetryable(delivery.WaitOrder, "the delivery waits for an earlier one, since the subscription is ordered; retry or cancel that one")
}

// quotaExceeded is the obstacle of a replay that finds no room.
func quotaExceeded(now time.Time) *Obstacle {
	const day = 24 * time.Hour
	refusal := fault.New(fault.QuotaExceeded, "today's quota of events is used up; retry after midnight UTC, or have the quota raised")
	return &Obstacle{delivery.CodeQuotaExceeded, refusal.After(now.Truncate(day).Add(day).Sub(now))}
}

// checkSubscription says why nothing may be replayed to a subscription, or returns nil.
func checkSubscription(to *delivery.Destination) *Obstacle {
	switch {
	case to.Removed:
		return notRetryable(reasonRemoved, "the subscription has been removed")
	case to.Paused:
		return &Obstacle{delivery.WaitPaused, fault.SubscriptionPaused(fault.NotRetryable)}
	case to.Profile == nil:
		return &Obstacle{delivery.WaitUnusable, to.Unusable}
	default:
		return nil
	}
}

// check says why a delivery may not be made due now, or returns nil. Which statuses qualify is for the route to say.
func check(record store.Record, to *delivery.Destination, now time.Time) *Obstacle {
	if obstacle := checkSubscription(to); obstacle != nil {
		return obstacle
	}
	if decision := delivery.Decide(to, record.Facts(), now); decision.Action == delivery.Cancel {
		return notRetryable(decision.Reason, map[string]string{
			delivery.CodeEventErased:         "the event has been erased",
			delivery.CodeTestMode:            "test mode never sends",
			delivery.CodeSubscriptionChanged: "the subscription's url, events or filter changed after this delivery was made",
			delivery.CodeSourceChanged:       "a newer revision has superseded the event",
			delivery.CodeSourceExpired:       "the event has expired",
		}[decision.Reason])
	}
	switch {
	case record.InLine():
		return waitsInLine()
	case record.Status == delivery.Pending: // bringing its next retry forward is no replay
		return nil
	default:
		return checkReplays(record, to, now)
	}
}

// checkExtra is check for an extra attempt of a pending delivery. Behind means that its line has an earlier one.
func checkExtra(record store.Record, behind bool, to *delivery.Destination, now time.Time) *Obstacle {
	switch obstacle := check(record, to, now); {
	case obstacle != nil:
		return obstacle
	case behind:
		return waitsInLine()
	case to.Lapsed:
		return notRetryable(delivery.WaitLapsed, "the workspace's plan has lapsed, and nothing is sent until it is renewed")
	case !record.DueAt.After(now): // it is due already, and gets no extra attempt
		return nil
	default:
		return checkReplays(record, to, now)
	}
}

func checkReplays(record store.Record, to *delivery.Destination, now time.Time) *Obstacle {
	switch limits := to.Profile.Replays; {
	case limits.Limit >= 0 && record.Replays >= limits.Limit:
		return &Obstacle{reasonReplayLimit, fault.New(fault.ReplayLimit, "the delivery has had all the replays that the profile allows, which is %d", limits.Limit)}
	case limits.Window > 0 && now.Sub(record.CreatedAt) > limits.Window:
		until := record.CreatedAt.Add(limits.Window).UTC().Format(time.RFC3339)
		return &Obstacle{reasonReplayWindow, fault.New(fault.ReplayLimit, "the delivery could be replayed only until %s", until)}
	default:
		return nil
	}
}
