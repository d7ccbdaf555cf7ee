package feed

import (
	"database/sql/driver"
	"slices"
	"time"

	"github.com/lib/pq"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	spellsKeptFor = 30 * 24 * time.Hour
	maxSpells     = 100
)

// Spells is the recent history of a state, such as being paused: the moments
// at which it began and ended, by turns, in Unix microseconds. The feed shows
// only a row's latest version, so a reader could otherwise miss a short spell.
type Spells []int64

// Set returns the history with the state holding, or not, from now on. It drops
// the spells that ended over 30 days ago, and merges the oldest if there are too many.
func (s Spells) Set(holds bool, now time.Time) Spells {
	if lasting := len(s)%2 == 1; lasting == holds {
		return s
	}
	moment := now.UnixMicro()
	if len(s) > 0 {
		moment = max(moment, s[len(s)-1]) // replicas' clocks differ
	}
	s = append(slices.Clone(s), moment)
	for len(s) >= 2 && s[1] < now.Add(-spellsKeptFor).UnixMicro() {
		s = s[2:]
	}
	if len(s) > 2*maxSpells {
		s = slices.Delete(s, 1, 3)
	}
	return s
}

// Scan implements sql.Scanner.
func (s *Spells) Scan(src any) error { return (*pq.Int64Array)(s).Scan(src) }

// Value implements driver.Valuer. No history is an empty array, not NULL.
func (s Spells) Value() (driver.Value, error) { return append(pq.Int64Array{}, s...).Value() }

func (s Spells) message() []*peerv1.Interval {
	var intervals []*peerv1.Interval
	for spell := range slices.Chunk(s, 2) {
		interval := &peerv1.Interval{Start: spell[0]}
		if len(spell) == 2 {
			interval.End = spell[1]
		}
		intervals = append(intervals, interval)
	}
	return intervals
}
