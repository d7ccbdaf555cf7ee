package profile

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"
)

type variable uint8

const (
	literal variable = iota
	varEventID
	varEventType
	varDeliveryID
	varAttempt
	varSeconds
	varMilliseconds
	varBody
	varHex
	varBase64
)

var variableNames = [...]string{
	varEventID:      "{event_id}",
	varEventType:    "{event_type}",
	varDeliveryID:   "{delivery_id}",
	varAttempt:      "{attempt}",
	varSeconds:      "{seconds}",
	varMilliseconds: "{milliseconds}",
	varBody:         "{body}",
	varHex:          "{hex}",
	varBase64:       "{base64}",
}

// template is text with {variables}, split once at load.
type template []part

type part struct {
	variable variable
	text     string
}

// compile admits the variables that describe the message, and the extra ones.
func compile(source string, extra ...variable) (template, error) {
	var allowed []string
	for v, name := range variableNames {
		if v := variable(v); v > literal && v < varBody || slices.Contains(extra, v) {
			allowed = append(allowed, name)
		}
	}
	var t template
	for source != "" {
		brace := strings.IndexAny(source, "{}")
		if brace < 0 {
			return append(t, part{literal, source}), nil
		}
		if brace > 0 {
			t = append(t, part{literal, source[:brace]})
		}
		end := strings.IndexByte(source, '}')
		if end <= brace {
			return nil, errors.New("a brace has no partner")
		}
		name := source[brace : end+1]
		if !slices.Contains(allowed, name) {
			return nil, fmt.Errorf("%q cannot be used here; the variables are %s", name, strings.Join(allowed, ", "))
		}
		t = append(t, part{variable(slices.Index(variableNames[:], name)), name})
		source = source[end+1:]
	}
	return t, nil
}

// decodeTemplate reads a template that uses at least one of the needed variables, if any.
func decodeTemplate(v value, needed ...variable) (template, error) {
	if v.node.Kind != yaml.ScalarNode || v.text() == "" {
		return nil, v.want(`a template in quotes, such as "{event_id}"`)
	}
	t, err := compile(v.text(), needed...)
	if err != nil {
		return nil, v.errorf("%w", err)
	}
	if len(needed) > 0 && !slices.ContainsFunc(t, func(p part) bool { return slices.Contains(needed, p.variable) }) {
		names := make([]string, len(needed))
		for i, need := range needed {
			names[i] = variableNames[need]
		}
		return nil, v.want("a template with " + strings.Join(names, " or "))
	}
	return t, nil
}

func decodeHeaderTemplate(v value, needed ...variable) (template, error) {
	if !httpguts.ValidHeaderFieldValue(v.text()) {
		return nil, v.want("a header value without line breaks or control characters")
	}
	return decodeTemplate(v, needed...)
}

func (t template) source() string {
	var b strings.Builder
	for _, p := range t {
		b.WriteString(p.text)
	}
	return b.String()
}

func (t template) render(dst []byte, m *Message, digest []byte) []byte {
	for _, p := range t {
		dst = p.render(dst, m, digest)
	}
	return dst
}

func (p part) render(dst []byte, m *Message, digest []byte) []byte {
	switch p.variable {
	case varEventID:
		return append(dst, m.EventID...)
	case varEventType:
		return append(dst, m.EventType...)
	case varDeliveryID:
		return append(dst, m.DeliveryID...)
	case varAttempt:
		return strconv.AppendInt(dst, int64(m.Attempt), 10)
	case varSeconds:
		return strconv.AppendInt(dst, m.At.Unix(), 10)
	case varMilliseconds:
		return strconv.AppendInt(dst, m.At.UnixMilli(), 10)
	case varBody:
		return append(dst, m.Body...)
	case varHex:
		return hex.AppendEncode(dst, digest)
	case varBase64:
		return base64.StdEncoding.AppendEncode(dst, digest)
	default:
		return append(dst, p.text...)
	}
}
