//go:build linux

package faults

import (
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const (
	// A burst takes some 0.3 seconds to send, and all but its start is claimed ahead.
	burstSize   = 60
	burstEvery  = 2 * time.Second
	burstAnswer = 20 * time.Millisecond
)

// addBursts adds a customer whose deliveries are claimed ahead, which the steady load is too light for.
func (l *load) addBursts(f *system) {
	c := newCustomer(f.Attach(l.t, 0), "bursting", "retrying", burstAnswer)
	// Its requests are not counted, so that the faults still wait for the steady traffic.
	l.subscribe(c, rig.JSON{"max_concurrency": concurrency}, c.receive)
	l.running.Go(func() {
		for n, tick := 0, time.Tick(burstEvery); l.publishing.Err() == nil; n++ {
			l.running.Go(func() { l.publishBurst(c, n) })
			select {
			case <-tick:
			case <-l.publishing.Done():
			}
		}
	})
}

func (l *load) publishBurst(c *customer, n int) {
	ids, events := make([]string, burstSize), make([]string, burstSize)
	for i := range burstSize {
		ids[i] = fmt.Sprint("e", n, "-", i)
		events[i] = c.Event(`{}`, rig.JSON{"id": ids[i]})
	}
	_ = l.post(c, n%2, "/v1/events/batch", rig.Batch(events...), ids...)
}
