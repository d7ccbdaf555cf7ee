// Package destination owns the dispatcher's view of subscriptions: a bounded
// cache, kept exact by the change feed, with their secrets opened.
package destination

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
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
	Paused  bool
	Lapsed  bool
	// LapseEndedAt is zero if the workspace has had no recent lapse.
	LapseEndedAt time.Time

	Profile *profile.Profile
	URL     *url.URL
	Header  http.Header
	// MaxEventsPerDay is the workspace's, or nil for no limit.
	MaxEventsPerDay *int64
	ByParcel        bool
	// Slug is set for a saved search.
	Slug           string
	RateLimit      int
	MaxConcurrency int
	// Unusable is our own fault, such as a lost encryption key, which stops all sending.
	Unusable error

	current, previous []profile.Key
	previousUntil     time.Time
}

// Lease is how long a claim lasts: time to start, the request's timeout, and time to record the result.
func (d *Destination) Lease() time.Duration {
	lease := delivery.StartWithin + delivery.RecordWithin
	if d.Profile != nil {
		lease += d.Profile.Timeout
	}
	return lease
}

// Waiting reports whether queued deliveries must stay as they are.
func (d *Destination) Waiting() bool { return !d.Removed && (d.Paused || d.Lapsed) }

// Cancels returns the error code that cancels a delivery matched in a generation, or "".
func (d *Destination) Cancels(generation int64) string {
	switch {
	case d.Removed:
		return delivery.CodeSubscriptionRemoved
	case d.TestMode:
		return delivery.CodeTestMode
	case generation < d.Generation:
		return delivery.CodeSubscriptionChanged
	default:
		return ""
	}
}

// Keys returns the keys that sign at a time: none, one, or two while a rotation overlaps.
func (d *Destination) Keys(at time.Time) []profile.Key {
	if at.Before(d.previousUntil) {
		return append(d.current[:len(d.current):len(d.current)], d.previous...)
	}
	return d.current
}

func build(source *peerv1.Destination, catalog *profile.Catalog, ring keyring.Ring) *Destination {
	subscription, workspace := source.GetSubscription(), source.GetWorkspace()
	d := &Destination{
		SubscriptionID:  subscription.GetId(),
		WorkspaceID:     subscription.GetWorkspaceId(),
		TestMode:        subscription.GetTestMode(),
		Position:        subscription.GetPosition(),
		Generation:      subscription.GetGeneration(),
		Epoch:           source.GetEpoch(),
		Removed:         subscription.GetRemoved(),
		Paused:          !subscription.GetEnabled(),
		Lapsed:          workspace.GetLapsed(),
		Slug:            source.GetSlug(),
		ByParcel:        source.GetByParcel(),
		MaxEventsPerDay: source.MaxEventsPerDay,
		RateLimit:       int(source.GetRateLimit()),
		MaxConcurrency:  int(source.GetMaxConcurrency()),
	}
	if lapses := workspace.GetLapses(); len(lapses) > 0 {
		d.LapseEndedAt = time.UnixMicro(lapses[len(lapses)-1].GetEnd())
	}
	var known bool
	if d.Profile, known = catalog.Profile(workspace.GetProfile()); !known {
		d.Unusable = fmt.Errorf("the profile %q is not in this dispatcher's POSTRIDER_CONFIG", workspace.GetProfile())
	} else if !d.Removed {
		d.Unusable = d.open(source, ring)
	}
	return d
}

func (d *Destination) open(source *peerv1.Destination, ring keyring.Ring) (err error) {
	if d.URL, err = egress.ParseURL(source.GetUrl()); err != nil {
		return err
	}
	var credentials peerv1.Credentials
	if err := ring.OpenMessage(source.GetSealedCredentials(), d.SubscriptionID, &credentials); err != nil {
		return err
	}
	d.Header = http.Header{}
	for name, value := range credentials.GetHeaders() {
		d.Header.Set(name, value)
	}
	if d.current, err = d.parse(credentials.GetCurrent()); err != nil {
		return err
	}
	d.previousUntil = credentials.GetPreviousUntil().AsTime()
	d.previous, err = d.parse(credentials.GetPrevious())
	return err
}

func (d *Destination) parse(stored *peerv1.SigningKey) ([]profile.Key, error) {
	var key profile.Key
	var err error
	switch kind := stored.GetKind().(type) {
	case *peerv1.SigningKey_HmacSecret:
		key, err = d.Profile.ParseSecret(kind.HmacSecret)
	case *peerv1.SigningKey_Ed25519PrivateKey:
		key, err = profile.ParsePrivateKey(kind.Ed25519PrivateKey)
	default:
		return nil, nil
	}
	return []profile.Key{key}, err
}
