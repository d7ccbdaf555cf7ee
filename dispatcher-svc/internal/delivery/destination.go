package delivery

import (
	"net/url"
	"slices"
	"time"

	"github.com/postrider-dev/postrider/internal/profile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// The values of Destination.Ordering: one delivery at a time for the whole subscription, or for each subject.
const (
	OrderSubscription = "subscription"
	OrderSubject      = "subject"
)

// Destination is a subscription, ready to be sent to. It is shared, and read-only.
type Destination struct {
	SubscriptionID string
	WorkspaceID    string
	TestMode       bool
	// Position, Generation and Epoch are positions in the change feed: of the last
	// change, the last that cancelled what was queued, and the last that ended a cooldown.
	Position, Generation, Epoch int64
	// Removed is also true of a subscription that is not known at all, which has no Profile.
	Removed bool
	// Retired is removed by a soft delete, after which its figures are still shown.
	Retired bool
	Paused  bool
	Lapsed  bool
	// LapseEndedAt is zero if the workspace has had no recent lapse.
	LapseEndedAt time.Time

	Profile *profile.Profile
	// Type chooses the transport. It is one of profile's Destination constants.
	Type string
	// URL is nil unless the type is HTTP.
	URL    *url.URL
	Header map[string][]string
	// Address is what its attempts are recorded as having gone to.
	Address *Address
	// Settings are those of a queue or a bucket, with its credentials.
	Settings *postriderv1.Destination
	// At most one of Basic and OAuth2 is set. They are not part of Header, which a consumer that pulls is shown.
	Basic  *BasicAuth
	OAuth2 *OAuth2
	// TLS is nil unless the subscription has certificates of its own.
	TLS *TLS
	// Ordering is one of the Order constants, or empty for none.
	Ordering string
	// KeepResponses is set if the subscription or its profile asks for that.
	KeepResponses bool
	// Metadata is the workspace's.
	Metadata map[string]string
	// MaxEventsPerDay is the workspace's, or nil for no limit.
	MaxEventsPerDay *int64
	ByParcel        bool
	// Slug is set for a saved search.
	Slug           string
	RateLimit      int
	MaxConcurrency int
	// Unusable is our own fault, such as a lost encryption key, which stops all sending.
	Unusable error

	// PreviousKeys are from before a rotation, and also sign until PreviousUntil.
	CurrentKeys, PreviousKeys []profile.Key
	PreviousUntil             time.Time
	// OperatorKeys has, for each kind that the profile signs with, the operator's keys, newest first.
	OperatorKeys [][]OperatorKey
}

// OperatorKey is one of the operator's keys, and when it signs. A zero time is no bound.
type OperatorKey struct {
	Key         profile.Key
	From, Until time.Time
}

// Unknown reports whether subscriptions-svc has no trace of it, as after the erasure of its workspace.
func (d *Destination) Unknown() bool { return d.WorkspaceID == "" }

// Pulled reports whether a consumer fetches the deliveries, so that they never reach a transport.
func (d *Destination) Pulled() bool { return d.Type == profile.DestinationPull }

// Lease is how long a claim lasts: time to start, the request's timeout, and time to record the result.
func (d *Destination) Lease() time.Duration {
	lease := StartWithin + RecordWithin
	if d.Profile != nil {
		lease += d.Profile.Timeout
	}
	return lease
}

// Keys returns the keys that sign at a time: the current ones, and those that they replaced while a rotation overlaps.
func (d *Destination) Keys(at time.Time) profile.Keys {
	keys := profile.Keys{Subscription: d.CurrentKeys}
	if at.Before(d.PreviousUntil) {
		keys.Subscription = slices.Concat(d.CurrentKeys, d.PreviousKeys)
	}
	for _, ofKind := range d.OperatorKeys {
		for _, k := range ofKind {
			if !at.Before(k.From) && (k.Until.IsZero() || at.Before(k.Until)) {
				keys.Operator = append(keys.Operator, k.Key)
			}
		}
	}
	return keys
}

// RetriesUnknown reports whether the nth attempt of a cycle would be followed by another if its outcome were lost.
func (d *Destination) RetriesUnknown(nth int) bool {
	return d.Profile != nil && NextState(d.Profile.Retry, nth, Outcome{Kind: Unknown}, time.Time{}, 0).Status == Pending
}
