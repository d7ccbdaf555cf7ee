package wording

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/postrider-dev/postrider/internal/cause"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// State is how an endpoint is doing. Name is also a class of the style sheet.
type State struct{ Name, Why string }

// Endpoint returns an endpoint's state.
func Endpoint(w *postriderv1.Webhook, hasIncident bool) State {
	switch reason := w.GetDisabledReason(); {
	case w.GetRetired():
		return State{"deleted", "It has been deleted. Its history stays readable."}
	case w.GetEnabled() && hasIncident:
		return State{Name: "failing"}
	case w.GetEnabled():
		return State{Name: "active"}
	case reason == cause.Gone:
		return State{"paused", "We paused it because your server answered that it is gone."}
	case reason == cause.Failing:
		return State{"paused", "We paused it because it had done nothing but fail for a long time."}
	case reason == cause.User, reason == "":
		return State{"paused", "It was paused by hand."}
	default:
		return State{"paused", "It was paused with this note: " + reason}
	}
}

var causes = map[string]string{
	cause.Failed:   "A delivery failed for good",
	cause.Held:     "A delivery got no answer, and is held",
	cause.Cooldown: "Failures slowed sending down",
	cause.Gone:     "The endpoint was paused as gone",
	cause.Failing:  "The endpoint was paused after failing for a long time",
}

// Incident says what opened one.
func Incident(i *postriderv1.Incident) string { return causes[i.GetCause()] }

var actionWords = strings.NewReplacer(
	"webhook.", "Endpoint ", "watchlist.", "Watch ", "search.", "Saved search ", "delivery.", "Delivery ",
	"incident.", "Incident ", "workspace.", "Workspace ", "key.", "Key ", ".", " ", "_", " ")

// Action says what an audit entry records.
func Action(action string) string { return actionWords.Replace(action) }

// Actor says who made a change. A reference stays, since it tells one key or visit from another.
func Actor(actor string) string {
	return strings.NewReplacer("key:", "Key ", "portal:", "Dashboard visit ", "operator", "The operator", "system", "Automatic").Replace(actor)
}

// Duration names a length of time in its largest whole unit.
func Duration(d time.Duration) string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}} {
		if d >= unit.length && d%unit.length == 0 {
			return english.Plural(int(d/unit.length), unit.name, "")
		}
	}
	return d.String()
}
