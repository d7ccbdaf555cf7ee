package worker

import (
	"sync/atomic"
	"time"
)

// A wave is waited for this long for each attempt in it, up to longestWait.
const (
	waitPerAttempt = 400 * time.Microsecond
	longestWait    = 12 * time.Millisecond
	// ampleWave is large enough to have paid for its round, and a sign that more is due.
	ampleWave = 128
)

// wave is the attempts that one round started. A round costs much the same
// whatever its size, so the next one waits a moment for quick receivers to
// free all their slots, and does not spend itself on the first slot freed.
type wave struct {
	size int
	// open counts the attempts in flight, and one more until await is called.
	open  atomic.Int64
	ended chan struct{}
}

func newWave() *wave {
	w := &wave{ended: make(chan struct{})}
	w.open.Store(1)
	return w
}

func (w *wave) add() {
	w.size++
	w.open.Add(1)
}

func (w *wave) done() {
	if w.open.Add(-1) == 0 {
		close(w.ended)
	}
}

func (w *wave) await() {
	w.done()
	if w.size < 2 || w.size >= ampleWave {
		return
	}
	select {
	case <-w.ended:
	case <-time.After(min(time.Duration(w.size)*waitPerAttempt, longestWait)):
	}
}
