// Package interval interprets the pause and lapse intervals that the change feed records.
package interval

import (
	"slices"
	"time"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// ResumeMargin makes a pause's recorded end come after the commit that ends it, so that an event
// accepted in between can be recovered. One that was also matched live is still delivered once.
const ResumeMargin = 5 * time.Second

// Covers reports whether a moment is in one of the intervals.
func Covers(intervals []*peerv1.Interval, moment time.Time) bool {
	at := moment.UnixMicro()
	return slices.ContainsFunc(intervals, func(s *peerv1.Interval) bool {
		return s.GetStart() <= at && (s.GetEnd() == 0 || at < s.GetEnd())
	})
}

// WithoutMargins returns the pauses, each ending when it was resumed. A pause that began within the
// margin of the last is recorded as beginning where that ends, so the two become one.
func WithoutMargins(pauses []*peerv1.Interval) []*peerv1.Interval {
	var trimmed []*peerv1.Interval
	for i, pause := range pauses {
		if i == 0 || pause.GetStart() != pauses[i-1].GetEnd() {
			trimmed = append(trimmed, &peerv1.Interval{Start: pause.GetStart()})
		}
		end := pause.GetEnd()
		if end != 0 {
			end -= ResumeMargin.Microseconds()
		}
		trimmed[len(trimmed)-1].End = end
	}
	return trimmed
}
