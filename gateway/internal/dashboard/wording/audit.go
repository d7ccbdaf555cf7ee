package wording

import (
	"cmp"
	"encoding/json"
	"strings"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

var actionWords = strings.NewReplacer(
	"webhook.imported", "Endpoints imported", "webhook.recovered", "Recovery requested", "search.saved", "Search saved",
	"subscriptions.imported", "Subscriptions imported", "export.created", "Export made", "subject.erased", "Events of a subject erased",
	"portal_link.", "Portal link ", "signing_key.", "Signing key ", "event_type.", "Event type ", "event.", "Event ",
	"webhook.", "Endpoint ", "watchlist.", "Watch ", "search.", "Saved search ", "delivery.", "Delivery ",
	"incident.", "Incident ", "parcels.", "Parcels ", "workspace.", "Workspace ", "key.", "Key ", ".", " ", "_", " ")

// Action says what an audit entry records.
func Action(action string) string { return actionWords.Replace(action) }

var actorWords = strings.NewReplacer("key:", "Key ", "portal:", "Dashboard visit ", "operator", "The operator", "system", "Automatic")

// Author is who made a change: a name, and beneath it how they came in.
type Author struct{ Name, Means string }

// Actor says who made a change. A reference stays, since it tells one key or visit from another.
func Actor(e *postriderv1.AuditEntry) Author {
	reference := actorWords.Replace(e.GetActor())
	author := Author{Name: cmp.Or(e.GetActorName(), reference)}
	var means []string
	if e.GetActorName() != "" {
		means = append(means, reference)
	}
	if via := e.GetVia(); via != "" {
		maker := strings.NewReplacer("operator", "the operator's key", "key:", "the key ").Replace(via)
		if e.GetViaName() != "" {
			maker = e.GetViaName() + " (" + maker + ")"
		}
		means = append(means, "by a link from "+maker)
	}
	author.Means = strings.Join(means, ", ")
	return author
}

// Change is a field's change as the pages show it. From is empty if there was no value.
type Change struct{ Field, From, To string }

var fieldWords = map[string]string{
	"url": "URL", "max_concurrency": "Requests at once", "ordering": "Order", "keep_responses": "Keep answers",
	"auth": "Authentication", "auth.credentials": "Credentials", "tls": "Certificates", "tls.credentials": "Certificate files",
	"destination.credentials": "Destination's credentials", "enabled": "Sending", "disabled_reason": "Reason for the pause",
	"quota.max_endpoints": "Limit of endpoints", "quota.max_events_per_day": "Limit of events a day", "expires_at": "Expires",
}

var pauseWords = map[string]string{"user": "paused by hand", "gone": "the server answered that it is gone", "failing": "it kept failing"}

// ChangeOf words one change of an audit entry.
func ChangeOf(c *postriderv1.AuditChange) Change {
	change := Change{Field: fieldWords[c.GetField()], From: valueWords(c.GetFrom()), To: cmp.Or(valueWords(c.GetTo()), "none")}
	if header, ok := strings.CutPrefix(c.GetField(), "headers."); ok {
		change.Field = "Header " + header
	} else if name := strings.ReplaceAll(c.GetField(), "_", " "); change.Field == "" && name != "" {
		change.Field = strings.ToUpper(name[:1]) + name[1:]
	}
	if c.GetField() == "disabled_reason" {
		change.From, change.To = cmp.Or(pauseWords[change.From], change.From), cmp.Or(pauseWords[change.To], change.To)
	}
	if c.GetRedacted() {
		change.To = "changed; not shown"
	}
	return change
}

// valueWords writes text and lists of text without their quotes, and anything else as JSON.
func valueWords(raw []byte) string {
	var value any
	_ = json.Unmarshal(raw, &value) // no value stays nil
	var list []string
	switch value := value.(type) {
	case string:
		return value
	case bool:
		if value {
			return "yes"
		}
		return "no"
	case []any:
		if json.Unmarshal(raw, &list) == nil {
			return strings.Join(list, ", ")
		}
	}
	return string(raw)
}
