package wording

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// obstacles complete both "It cannot be sent from here: " and "Skipped 3: ".
var obstacles = map[string]string{
	"removed":              "the endpoint has been deleted",
	"paused":               "the endpoint is paused",
	"lapsed":               "your plan has lapsed",
	"unusable":             "a fault of ours stops all sending to this endpoint",
	"test_mode":            "test mode never sends",
	"subscription_changed": "the endpoint's URL, events or filter have changed since the event",
	"source_changed":       "a newer version has replaced the event",
	"source_expired":       "the event has expired",
	"data_gone":            "the event's data is no longer kept",
	"event_erased":         "the operator has erased the event",
	"order":                "an earlier delivery must go first",
	"replay_limit":         "the limit on sending a delivery again by hand is reached",
	"replay_window":        "the time for sending a delivery again by hand is over",
	"quota_exceeded":       "today's quota of events is used up, until midnight UTC",
	"in_progress":          "something else sent or changed the delivery at the same moment",
}

// Obstacle says why a delivery cannot be sent by hand, or is empty if it can.
func Obstacle(o *postriderv1.ReplayObstacle) string {
	if o == nil {
		return ""
	}
	why, known := obstacles[o.GetReason()]
	if !known {
		why = o.GetDetail()
	}
	return "It cannot be sent from here: " + why + "."
}

// TestedRecently refuses a second test within a minute.
func TestedRecently(wait time.Duration) string {
	seconds := max(1, int((wait+time.Second-1)/time.Second))
	return "An endpoint can be tested once a minute. Try again in " + english.Plural(seconds, "second", "") + "."
}

// Recovery is what came of asking for one.
type Recovery struct {
	Queued     int64
	Continuing bool
	// Skipped counts by the API's reason.
	Skipped map[string]int64
	// Resting and Lapsed keep what was queued from being sent.
	Resting, Lapsed bool
}

// SkipReasons lists the keys of Recovery.Skipped that have words.
func SkipReasons() []string { return slices.Sorted(maps.Keys(obstacles)) }

// Tone is a class of the style sheet. It is that of a success only if all that was asked for is on its way.
func (r Recovery) Tone() string {
	if r.Queued == 0 && !r.Continuing || len(r.Skipped) > 0 || r.Resting || r.Lapsed {
		return "pending"
	}
	return "delivered"
}

// Sentences say what was queued, what was not, and why.
func (r Recovery) Sentences() (sentences []string) {
	switch {
	case r.Continuing:
		sentences = append(sentences, "Deliveries queued so far: "+humanize.Comma(r.Queued)+". The recovery goes on in the background.")
	case r.Queued > 0:
		sentences = append(sentences, "Deliveries queued again: "+humanize.Comma(r.Queued)+".")
	case len(r.Skipped) > 0:
		sentences = append(sentences, "Nothing was queued.")
	default:
		return []string{"Nothing was queued: no delivery of the kinds that you chose has failed since that time. Try an earlier time, or include what waits or is held."}
	}
	for _, reason := range SkipReasons() {
		if count := r.Skipped[reason]; count > 0 {
			sentences = append(sentences, fmt.Sprintf("Skipped %s: %s.", humanize.Comma(count), obstacles[reason]))
		}
	}
	switch {
	case r.Queued == 0 && !r.Continuing:
	case r.Lapsed:
		sentences = append(sentences, "Nothing is sent until your plan is renewed.")
	case r.Resting:
		sentences = append(sentences, "Nothing is sent until the cooldown ends.")
	}
	return sentences
}
