package storetest

import (
	"sync/atomic"
	"time"
)

// Clock is real time plus an offset, so it keeps running between jumps. The
// zero value tells the real time. It is safe for concurrent use.
type Clock struct {
	offset atomic.Int64
}

// Now returns the clock's time.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// Advance moves the clock forward by d.
func (c *Clock) Advance(d time.Duration) { c.offset.Add(int64(d)) }
