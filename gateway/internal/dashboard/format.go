package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/gateway/internal/dashboard/wording"
)

// maxIndented keeps deep nesting from multiplying a large payload's size.
const maxIndented = 64 << 10

func functions(now func() time.Time) template.FuncMap {
	return template.FuncMap{
		"relative": func(at *timestamppb.Timestamp) string { return humanize.RelTime(at.AsTime(), now(), "ago", "from now") },
		"exact":    func(at *timestamppb.Timestamp) string { return at.AsTime().Format("2 Jan 2006, 15:04:05 UTC") },
		"rfc3339":  func(at *timestamppb.Timestamp) string { return at.AsTime().Format(time.RFC3339) },
		"duration": func(d *durationpb.Duration) string { return wording.Duration(d.AsDuration()) },
		"passed":   func(at *timestamppb.Timestamp) bool { return at != nil && !at.AsTime().After(now()) },
		"count":    count,
		"percent":  percent,
		"indent":   indent,
		"text":     func(raw []byte) string { return string(raw) },
		"trim":     strings.TrimSpace,
		"segment":  url.PathEscape,
		"outcome":  wording.Outcome,
		"explain":  wording.Delivery,
		"cause":    wording.Incident,
		"action":   wording.Action,
		"change":   wording.ChangeOf,
		"titleOf":  wording.Title,
		"detail":   wording.IncidentDetail,
		"actor":    wording.Actor,

		"unknownType":   wording.UnknownType,
		"watch":         wording.Watch,
		"backfillAhead": wording.BackfillAhead,

		"indentText": func(text string) string { return indent([]byte(text)) },
		"attempt":    wording.Attempt,
		"name":       wording.Name,
		"pulled":     wording.Pulled,
		"auth":       wording.Auth,
		"ordering":   wording.Ordering,

		"obstacle":      wording.Obstacle,
		"failures":      wording.Failures,
		"moved":         wording.Moved,
		"markedArrived": wording.MarkedArrived,

		"erasedEvents": wording.ErasedEvents,
		"erasedBy":     wording.ErasedBy,
	}
}

func count(n int64) string { return humanize.Comma(n) }

// percent rounds down, so that one failure among many never shows as 100%.
func percent(share float64) string { return fmt.Sprintf("%g%%", math.Floor(share*1000+1e-9)/10) }

// indent changes only the space between tokens, and leaves numbers and escapes as they were written.
func indent(raw []byte) string {
	var indented bytes.Buffer
	if len(raw) > maxIndented || json.Indent(&indented, raw, "", "  ") != nil {
		return string(raw)
	}
	return indented.String()
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	// An id or a field's name stays as it is spelled.
	if word, _, _ := strings.Cut(text, " "); !strings.ContainsAny(word, "_:.0123456789") {
		first, size := utf8.DecodeRuneInString(text)
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	return strings.TrimSuffix(text, ".") + "."
}
