package feed

import (
	"database/sql/driver"
	"slices"
	"time"

	"github.com/lib/pq"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	intervalsKeptFor = 30 * 24 * time.Hour
	maxIntervals     = 100
)

// Intervals is the recent history of a state, such as being paused: the moments
// at which it began and ended, by turns, in Unix microseconds. The feed shows
// only a row's latest version, so a reader could otherwise miss a short interval.
type Intervals []int64

// Set returns the history with the state holding, or not, from now on. It drops
// the intervals that ended over 30 days ago, and merges the oldest if there are too many.
func (s Intervals) Set(holds bool, now time.Time) Intervals {
	if lasting := len(s)%2 == 1; lasting == holds {
		return s
	}
	moment := now.UnixMicro()
	if len(s) > 0 {
		moment = max(moment, s[len(s)-1]) // replicas' clocks differ
	}
	s = append(slices.Clone(s), moment)
	for len(s) >= 2 && s[1] < now.Add(-intervalsKeptFor).UnixMicro() {
		s = s[2:]
	}
	if len(s) > 2*maxIntervals {
		s = slices.Delete(s, 1, 3)
	}
	return s
}

// Scan implements sql.Scanner.
func (s *Intervals) Scan(src any) error { return (*pq.Int64Array)(s).Scan(src) }

// Value implements driver.Valuer. No history is an empty array, not NULL.
func (s Intervals) Value() (driver.Value, error) { return append(pq.Int64Array{}, s...).Value() }

func (s Intervals) message() []*peerv1.Interval {
	var intervals []*peerv1.Interval
	for bounds := range slices.Chunk(s, 2) {
		interval := &peerv1.Interval{Start: bounds[0]}
		if len(bounds) == 2 {
			interval.End = bounds[1]
		}
		intervals = append(intervals, interval)
	}
	return intervals
}
