package relay

import (
	"bytes"
	"database/sql"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDataBytes = 1 << 20
	// maxReason is in characters. A schema's complaint can quote much of the data.
	maxReason = 2000
)

// row is a row of the table, as it was read.
type row struct {
	// version is the row's xmin.
	seq, version int64

	id, eventType, workspaceID, subject, revision, occurredAt, expiresAt sql.NullString
	broadcast                                                            bool

	// event is the row as JSON, unless invalid says why it has none.
	event   []byte
	invalid string
}

// audience is the workspace's id, or empty for a broadcast.
func (r *row) audience() string { return r.workspaceID.String }

// encode returns the same bytes for a row each time, so that Postrider takes a repeat for a duplicate.
// It checks only that data can stand in a batch as one value. Postrider judges the rest.
func (r *row) encode(data []byte, size int) (event []byte, invalid string) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if size > maxDataBytes {
		return nil, fmt.Sprintf("data: is %d bytes; the most is 1 MiB (%d)", size, maxDataBytes)
	}
	if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return nil, `data: is not valid JSON; it must be one object, such as {"order": 7}`
	}
	event = append(append(make([]byte, 0, len(data)+256), `{"data":`...), data...)
	for _, field := range []struct {
		name  string
		value sql.NullString
	}{
		{"id", r.id}, {"type", r.eventType}, {"workspace_id", r.workspaceID}, {"subject", r.subject},
		{"revision", r.revision}, {"occurred_at", r.occurredAt}, {"expires_at", r.expiresAt},
	} {
		if !field.value.Valid {
			continue
		}
		var err error
		event = append(append(append(event, `,"`...), field.name...), `":`...)
		if event, err = jsontext.AppendQuote(event, field.value.String); err != nil {
			return nil, field.name + ": must be valid UTF-8"
		}
	}
	if r.broadcast {
		event = append(event, `,"broadcast":true`...)
	}
	return append(event, '}'), ""
}

// sharesFault reports whether a refusal of r holds for other too. It spares a request
// for each of the many rows that one wrong type or one unknown workspace leaves.
func (r *row) sharesFault(other *row, detail string) bool {
	switch field, _, _ := strings.Cut(detail, ":"); field {
	case "type":
		return other.eventType == r.eventType
	case "workspace_id":
		return other.workspaceID == r.workspaceID && other.broadcast == r.broadcast
	default:
		return other == r
	}
}

func (r *row) published() outcome { return outcome{seq: r.seq, version: r.version} }

// setAside keeps the reason to printable ASCII, which any database can store and any terminal show.
func (r *row) setAside(reason string) outcome {
	var text strings.Builder
	for _, c := range fmt.Sprintf("%.*s", maxReason, reason) {
		if ' ' <= c && c <= '~' {
			text.WriteRune(c)
		} else {
			fmt.Fprintf(&text, `\u%04x`, c)
		}
	}
	return outcome{seq: r.seq, version: r.version, reason: text.String()}
}
