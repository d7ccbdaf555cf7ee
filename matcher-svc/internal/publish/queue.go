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

// takeBatch removes the oldest calls, up to the batch limit, and drops those that nobody waits for.
// A call is never split: one that is over the limit by itself goes alone.
func (q *queue) takeBatch() []*call {
	q.mu.Lock()
	defer q.mu.Unlock()
	var (
		batch   []*call
		size    load
		removed int
	)
	for _, c := range q.calls {
		if len(batch) > 0 && size.with(c).exceeds(q.batchLimit) {
			break
		}
		removed, q.waiting = removed+1, q.waiting.without(c)
		if !c.isAbandoned() {
			batch, size = append(batch, c), size.with(c)
		}
	}
	q.calls = slices.Delete(q.calls, 0, removed)
	return batch
}
