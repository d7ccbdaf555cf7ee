package message

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/profile"
)

// Contents is everything that a body may mention.
type Contents struct {
	Event       *delivery.Event
	DeliveryKey int64
	MatchedAt   time.Time
	Attempt     int
	// Slug is the saved search's, if the subscription is one.
	Slug string
	// ByParcel is true of a subscription to a list of parcels.
	ByParcel bool
}

// Render returns the body in the given form. It may share memory with the event.
func Render(form profile.Body, c Contents) []byte {
	switch form {
	case profile.BodyStandard:
		return open(c).text("type", c.Event.Type).time("timestamp", c.Event.OccurredAt).raw("data", c.Event.Data).close()
	case profile.BodyEvent:
		return open(c).text("id", c.Event.ID).text("type", c.Event.Type).time("created_at", c.Event.OccurredAt).raw("data", c.Event.Data).close()
	case profile.BodyFlat:
		return flat(c)
	case profile.BodyMatch:
		return match(c)
	default:
		return c.Event.Data
	}
}

func match(c Contents) []byte {
	eventType, payload := c.Event.Type, c.Event.Data
	if eventType != ident.TestEventType && !ident.IsIncidentEvent(eventType) {
		posting := c.Event.Subject
		if posting == "" {
			posting = c.Event.ID
		}
		named := object("{").text("upwork_id", posting)
		if c.Slug != "" {
			named = named.text("mission", c.Slug)
		} else {
			named = named.null("mission")
		}
		eventType, payload = "search.matched", named.close()
	}
	return object("{").
		text("event_type", eventType).
		text("entity_type", "run").
		number("entity_id", c.DeliveryKey).
		null("from_state").
		text("to_state", "matched").
		text("occurred_at", c.MatchedAt.UTC().Format("2006-01-02 15:04:05.000-07")).
		raw("payload", payload).
		close()
}

// object is a JSON object that is still being written.
type object []byte

func open(c Contents) object { return append(make(object, 0, len(c.Event.Data)+256), '{') }

func (o object) close() []byte { return append(o, '}') }

func (o object) name(name string) object {
	if len(o) > 1 {
		o = append(o, ',')
	}
	return append(append(append(o, '"'), name...), `":`...)
}

func (o object) raw(name string, value []byte) object { return append(o.name(name), value...) }

func (o object) null(name string) object { return append(o.name(name), "null"...) }

func (o object) number(name string, value int64) object {
	return strconv.AppendInt(o.name(name), value, 10)
}

func (o object) text(name, value string) object {
	quoted, _ := jsontext.AppendQuote(o.name(name), value) // it fails only on broken UTF-8, and then mends it
	return quoted
}

func (o object) time(name string, value time.Time) object {
	return append(value.UTC().AppendFormat(append(o.name(name), '"'), time.RFC3339Nano), '"')
}
