package worker

import (
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/breaker"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
)

// obstacle is why a lease did not become an attempt.
type obstacle int

const (
	notPending  obstacle = iota // its delivery is no longer pending
	unwanted                    // its subscription was removed or changed, or its event is no longer current
	waiting                     // its subscription is paused, or the plan has lapsed
	unusable                    // we cannot send to the subscription, by our own fault
	early                       // it is not due yet
	coolingDown                 // the breaker is open
	probeDue                    // the cooldown is over, and no probe is out
	outdated                    // the schedule acted on old limits, or lost a race
)

func diagnose(j job, row store.Waiting, pending bool, health breaker.Health, now time.Time) obstacle {
	switch {
	case !pending:
		return notPending
	case cancellation(j, row) != "":
		return unwanted
	case j.to.Waiting():
		return waiting
	case j.to.Unusable != nil:
		return unusable
	case row.DueAt.After(now):
		return early
	case health.CooldownUntil.After(now), health.ProbeUntil.After(now):
		return coolingDown
	case health.Open() && j.sendable():
		return probeDue
	default:
		return outdated
	}
}

func cancellation(j job, row store.Waiting) string {
	switch {
	case row.Superseded:
		return delivery.CodeSourceChanged
	case j.event == nil, j.event.Expired(j.preparedAt):
		return delivery.CodeSourceExpired
	default:
		return j.to.Cancels(row.Generation)
	}
}
