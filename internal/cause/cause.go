// Package cause names why an incident opens and why a subscription is paused.
// The values are stored and appear in the public API, so they never change.
package cause

// The causes of an incident.
const (
	Gone     = "gone"     // the receiver answered with a status that disables the subscription
	Failing  = "failing"  // every attempt has failed for the profile's disable_after
	Failed   = "failed"   // a delivery has no attempts left
	Held     = "held"     // an attempt's outcome is unknown, and the profile does not retry those
	Cooldown = "cooldown" // repeated failures opened the circuit breaker
)

// User is the reason of a pause that a caller asked for. It opens no incident.
const User = "user"

// Pausing returns the incident causes that also pause the subscription, as the reason of that pause.
func Pausing() []string { return []string{Gone, Failing} }
