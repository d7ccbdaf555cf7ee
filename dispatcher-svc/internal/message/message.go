// Package message turns an event, a profile and a subscription into what an attempt
// carries: a body and signed headers. The data's bytes are copied, never decoded.
package message

import (
	"maps"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/profile"
)

// Attempt says which attempt of which delivery a message is for.
type Attempt struct {
	DeliveryKey   int64
	Number        int
	MatchedAt, At time.Time
}

// Build renders and signs a message.
func Build(to *delivery.Destination, event *delivery.Event, attempt Attempt) delivery.Message {
	body := Render(to.Profile.Body, Contents{
		Event:       event,
		DeliveryKey: attempt.DeliveryKey,
		MatchedAt:   attempt.MatchedAt,
		Attempt:     attempt.Number,
		Slug:        to.Slug,
		ByParcel:    to.ByParcel,
	})
	header := make(map[string][]string, 8)
	maps.Copy(header, to.Header)
	to.Profile.Sign(header, profile.Message{
		EventID:    event.ID,
		EventType:  event.Type,
		DeliveryID: delivery.ID(attempt.DeliveryKey),
		Attempt:    attempt.Number,
		At:         attempt.At,
		Body:       body,
	}, to.Keys(attempt.At)...)
	return delivery.Message{Header: header, Body: body}
}
