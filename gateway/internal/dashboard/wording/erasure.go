package wording

import (
	"github.com/dustin/go-humanize/english"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// ErasedEvents says what came of erasing an event or a subject.
func ErasedEvents(e *postriderv1.EventErasure) string {
	counts := "Erased " + english.Plural(int(e.GetEvents()), "event", "") +
		", and cancelled " + english.Plural(int(e.GetCancelled()), "unsent delivery", "unsent deliveries") + "."
	switch {
	case e.GetStatus() != "done":
		return counts + " The rest is being erased in the background."
	case e.GetEvents() == 0 && e.GetCancelled() == 0:
		return "There is nothing left to erase: it has been erased already, or no event here has exactly that subject."
	default:
		return counts
	}
}

var erasedBy = map[string]string{
	"subscriptions": "Endpoints, secrets, keys and sign-ins",
	"matcher":       "Events and watches",
	"dispatcher":    "Deliveries and their schedule",
	"audit":         "The audit trail, metrics and incidents",
}

// ErasedBy says what a service removes of a workspace.
func ErasedBy(service string) string { return erasedBy[service] }
