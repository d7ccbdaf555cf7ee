package replay

import (
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/fault"
)

// checkSubscription says why nothing may be replayed to a subscription, or returns nil.
func checkSubscription(to *destination.Destination) error {
	switch {
	case to.Removed:
		return fault.New(fault.NotRetryable, "the subscription has been removed")
	case to.Paused:
		return fault.New(fault.NotRetryable, "the subscription is paused; resume it with enabled: true first")
	case to.Profile == nil:
		return to.Unusable
	default:
		return nil
	}
}

// check says why a delivery may not be made due now, or returns nil. Which statuses qualify is for the route to say.
func check(record store.Record, to *destination.Destination, now time.Time) error {
	if err := checkSubscription(to); err != nil {
		return err
	}
	switch limits := to.Profile.Replays; {
	case to.TestMode:
		return fault.New(fault.NotRetryable, "test mode never sends")
	case record.Generation < to.Generation:
		return fault.New(fault.NotRetryable, "the subscription's url, events or filter changed after this delivery was made")
	case record.Superseded:
		return fault.New(fault.NotRetryable, "a newer revision has superseded the event")
	case !record.ExpiresAt.IsZero() && !record.ExpiresAt.After(now):
		return fault.New(fault.NotRetryable, "the event has expired")
	case record.Status == delivery.Pending: // hurrying one is no replay
		return nil
	case limits.Limit >= 0 && record.Replays >= limits.Limit:
		return fault.New(fault.ReplayLimit, "the delivery has had all of its %d replays", limits.Limit)
	case limits.Window > 0 && now.Sub(record.CreatedAt) > limits.Window:
		return fault.New(fault.ReplayLimit, "the delivery could be replayed only until %s", record.CreatedAt.Add(limits.Window).UTC().Format(time.RFC3339))
	default:
		return nil
	}
}
