package missed

import (
	"cmp"
	"math"
	"slices"
	"time"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// maxKeySkew is how far, in microseconds, the order of keys may stray from the order
// of acceptance: replicas read their own clocks, and do so before they take keys.
const maxKeySkew = int64(time.Minute / time.Microsecond)

// span is the Unix microseconds from start up to but not including end.
type span struct{ start, end int64 }

func spanOf(interval *peerv1.Interval) span {
	return span{interval.GetStart(), cmp.Or(interval.GetEnd(), math.MaxInt64)}
}

// spans do not overlap, and go oldest first.
type spans []span

// recoverable returns the parts of asked that are in a pause and in no lapse. Both lists go oldest first.
func recoverable(asked span, pauses, lapses []*peerv1.Interval) spans {
	var parts spans
	keep := func(start, end int64) {
		if start < end {
			parts = append(parts, span{start, end})
		}
	}
	for _, interval := range pauses {
		pause := spanOf(interval)
		start, end := max(pause.start, asked.start), min(pause.end, asked.end)
		for _, interval := range lapses {
			lapse := spanOf(interval)
			keep(start, min(end, lapse.start))
			start = max(start, lapse.end)
		}
		keep(start, end)
	}
	return parts
}

func (s spans) contain(at int64) bool {
	return slices.ContainsFunc(s, func(part span) bool { return part.start <= at && at < part.end })
}

// next says where a scan goes on after an event, skipping the time between spans.
// A key may run ahead of the clock, so only the time of acceptance can tell that a span is over.
func (s spans) next(key, acceptedAt int64) (after int64, more bool) {
	for _, part := range s {
		if acceptedAt-maxKeySkew < part.end {
			return max(key, part.start-1), true
		}
	}
	return key, false
}
