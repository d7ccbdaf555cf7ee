package publish

import (
	"slices"
	"sync"
)

// load measures some calls.
type load struct{ events, bytes int }

func (l load) with(c *call) load    { return load{l.events + len(c.events), l.bytes + c.bytes} }
func (l load) without(c *call) load { return load{l.events - len(c.events), l.bytes - c.bytes} }
func (l load) exceeds(limit load) bool {
	return l.events > limit.events || l.bytes > limit.bytes
}

// queue holds the calls that wait for a batch, oldest first.
type queue struct {
	capacity, batchLimit load

	mu      sync.Mutex
	calls   []*call
	waiting load
}

// add reports false if the queue has no room for the call.
func (q *queue) add(c *call) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting.with(c).exceeds(q.capacity) {
		return false
	}
	q.calls, q.waiting = append(q.calls, c), q.waiting.with(c)
	return true
}

func (q *queue) isEmpty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.calls) == 0
}

// takeBatch removes the oldest calls, up to the batch limit, and drops those that nobody waits for.
// A call is never split: one that is over the limit by itself goes alone. Single events have a
// limit of their own, so that they go in the next batch however many bulk loads are waiting.
func (q *queue) takeBatch() (batch []*call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var singles, bulk load
	q.calls = slices.DeleteFunc(q.calls, func(c *call) bool {
		size := &bulk
		if len(c.events) == 1 {
			size = &singles
		}
		if !c.isAbandoned() {
			first := size.events == 0
			if *size = size.with(c); !first && size.exceeds(q.batchLimit) {
				return false
			}
			batch = append(batch, c)
		}
		q.waiting = q.waiting.without(c)
		return true
	})
	return batch
}
