package delivery

import "time"

// Facts are what is known of a delivery. A fact that is left zero stands in nobody's way,
// except Generation, so a caller that knows only some gets the answer that those give.
type Facts struct {
	// Generation is the subscription's when the delivery was matched.
	Generation int64
	DueAt      time.Time
	// ExpiresAt, Superseded and Erased are its event's.
	ExpiresAt          time.Time
	Superseded, Erased bool
	// EventGone means that its event is kept nowhere, and DataMissing that its data cannot be read just now.
	EventGone, DataMissing bool
	// Behind means that an earlier delivery of its line is unfinished, or may be.
	Behind bool
	// Health is its subscription's.
	Health Health
	// Pulling means that a consumer is asking for it.
	Pulling bool
}

// WithEvent adds what an event says, which is nil if it is gone.
func (f Facts) WithEvent(event *Event) Facts {
	if f.EventGone = event == nil; event != nil {
		f.ExpiresAt, f.DataMissing = event.ExpiresAt, event.Data == nil
	}
	return f
}

// Action is what to do with a delivery now.
type Action int

// The actions.
const (
	Send Action = iota
	// Probe sends it as the one attempt after a cooldown.
	Probe
	Wait
	Cancel
)

// Why a delivery waits. All but the last two are values of waiting_for.
const (
	WaitLapsed   = "lapsed"
	WaitPaused   = "paused"
	WaitPull     = "pull"
	WaitOrder    = "order"
	WaitRetry    = "retry"
	WaitCooldown = "cooldown"
	WaitUnusable = "unusable"
	WaitData     = "data"
)

// Decision is an action with its reason: an error code for Cancel, and one of the Wait constants for Wait and Probe.
type Decision struct {
	Action Action
	Reason string
}

// Suspended reports whether the subscription's deliveries stay off the schedule until it changes.
func (d Decision) Suspended() bool {
	return d.Reason == WaitLapsed || d.Reason == WaitPaused || d.Reason == WaitPull
}

// Decide says whether a delivery may be sent now. Of several waits, it names the one that will last longest.
// The store's claims repeat the conditions that other replicas can change, so that they hold at the commit.
func Decide(to *Destination, f Facts, now time.Time) Decision {
	switch health := f.Health.In(to.Epoch); {
	case f.Erased:
		return Decision{Cancel, CodeEventErased}
	case f.Superseded:
		return Decision{Cancel, CodeSourceChanged}
	case f.EventGone, !f.ExpiresAt.IsZero() && !f.ExpiresAt.After(now):
		return Decision{Cancel, CodeSourceExpired}
	case to.Removed:
		return Decision{Cancel, CodeSubscriptionRemoved}
	case to.TestMode:
		return Decision{Cancel, CodeTestMode}
	case f.Generation < to.Generation:
		return Decision{Cancel, CodeSubscriptionChanged}
	case to.Lapsed:
		return Decision{Wait, WaitLapsed}
	case to.Paused:
		return Decision{Wait, WaitPaused}
	case to.Pulled() && !f.Pulling:
		return Decision{Wait, WaitPull}
	case f.Behind, f.DueAt.Equal(InLine):
		return Decision{Wait, WaitOrder}
	case f.DueAt.After(now) && f.DueAt.After(health.CooldownUntil):
		return Decision{Wait, WaitRetry}
	case health.CooldownUntil.After(now), health.ProbeUntil.After(now):
		return Decision{Wait, WaitCooldown}
	case to.Unusable != nil:
		return Decision{Wait, WaitUnusable}
	case f.DataMissing:
		return Decision{Wait, WaitData}
	case health.Open():
		return Decision{Probe, WaitCooldown}
	default:
		return Decision{Action: Send}
	}
}
