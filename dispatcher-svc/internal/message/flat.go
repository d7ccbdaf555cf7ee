package message

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/internal/parcel"
)

// flat puts the data's members beside the envelope's, which win a clash.
func flat(c Contents) []byte {
	body := open(c).
		text("event_id", c.Event.ID).
		text("event_type", c.Event.Type).
		time("occurred_at", c.Event.OccurredAt).
		number("delivery_attempt", int64(c.Attempt))
	taken := []string{"event_id", "event_type", "occurred_at", "delivery_attempt"}
	if c.ByParcel {
		if id, ok := parcel.Of(c.Event.Data); ok {
			body, taken = body.text("canonical_id", id.String()), append(taken, "canonical_id")
		}
	}
	return appendMembers(body, c.Event.Data, taken).close()
}

// appendMembers copies the members of a JSON object whose names are not taken, with the spaces around them.
func appendMembers(body object, data []byte, taken []string) object {
	data = bytes.TrimSpace(data)
	start := 1 // after the brace, or after the previous member's comma
	gjson.ParseBytes(data).ForEach(func(name, value gjson.Result) bool {
		end := value.Index + len(value.Raw)
		end += bytes.IndexAny(data[end:], ",}")
		if !slices.Contains(taken, name.Str) {
			body = append(append(body, ','), data[start:end]...)
		}
		start = end + 1
		return true
	})
	return body
}
