package filter

import (
	"bytes"
	"fmt"
)

// Mismatch says why an event does not satisfy a filter.
type Mismatch struct {
	// Condition is the first condition that failed, as written, in a JSON filter of its own.
	Condition []byte
	// Reason is a sentence for people.
	Reason string
}

// Explain returns why the data does not satisfy the filter, or nil if it does.
func (f *Filter) Explain(data []byte) *Mismatch {
	if len(f.Conditions()) == 0 {
		return nil
	}
	return explain([]byte(f.source), f.readerOf(data))
}

// explain goes back to the source, so that the customer sees their own spelling.
// It was parsed before, so no part of it has a mistake.
func explain(source []byte, event *Reader) *Mismatch {
	for quoted, value := range members(source) {
		name := unquote(quoted)
		if conditions, _ := appendMember(nil, name, value, 1); conditions.holds(event) {
			continue
		}
		mismatch := &Mismatch{Condition: fmt.Appendf(nil, "{%s:%s}", quoted, value)}
		switch string(name) {
		case "$and":
			for _, part := range elements(value) {
				if inner := explain(part, event); inner != nil {
					return inner
				}
			}
		case "$or":
			mismatch.Reason = "none of the alternatives of $or holds"
		case "$not":
			mismatch.Reason = "the filter inside $not holds"
		default:
			path, _ := parsePath(name)
			mismatch.Reason = fmt.Sprintf("%.200s %s", name, describe(event.at(path)))
		}
		return mismatch
	}
	return nil
}

// describe says what the event has in a field.
func describe(f *field) string {
	switch {
	case !f.present:
		return "is missing"
	case len(f.scalars) == 0:
		return "is there, but has no string, number, boolean or null"
	case len(f.scalars) == 1:
		return "is " + truncate(f.scalars[0])
	default:
		return "has the values " + truncate(bytes.Join(f.scalars, []byte(", ")))
	}
}

func truncate(text []byte) string {
	short := fmt.Sprintf("%.200s", text)
	if len(short) < len(text) {
		short += "…"
	}
	return short
}
