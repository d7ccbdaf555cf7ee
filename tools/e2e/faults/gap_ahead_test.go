//go:build linux

package faults

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const (
	backlog     = 2000
	concurrency = 4
	// quickAnswer is soon enough for claiming ahead, and makes a backlog last some seconds.
	quickAnswer = 5 * time.Millisecond
)

func answerQuickly(http.ResponseWriter, *http.Request) { time.Sleep(quickAnswer) }

// startBacklog returns in mid-stream.
func (s *gapSystem) startBacklog(profile string) *gapCustomer {
	s.t.Helper()
	c := s.enrol(profile, rig.JSON{"max_concurrency": concurrency})
	c.rx.Script(answerQuickly)
	c.publish(backlog)
	c.rx.Await(backlog / 10)
	return c
}

// freezeClaimedAhead stops the dispatcher at a moment when it has claimed far more than it can have under way.
func (c *gapCustomer) freezeClaimedAhead() {
	t := c.s.t
	t.Helper()
	rig.Await(t, func() error {
		require.NoError(t, c.s.dispatcher.Signal(syscall.SIGSTOP))
		claimed, arrived := c.s.sending(), rig.EventIDs(c.rx.Requests())
		unsent := slices.DeleteFunc(claimed, func(id string) bool { return slices.Contains(arrived, id) })
		if len(unsent) > 3*concurrency {
			return nil
		}
		c.s.thaw()
		// A stall ends claiming ahead for a while, and the backlog must outlast that.
		if len(c.published)-len(arrived) < backlog/10 {
			c.publish(backlog / 4)
		}
		return fmt.Errorf("only %d deliveries are claimed and unsent", len(unsent))
	})
}

func (s *gapSystem) thaw() { require.NoError(s.t, s.dispatcher.Signal(syscall.SIGCONT)) }

func killWhileClaimedAhead(t *testing.T) {
	s := startGapSystem(t, 1)
	c := s.startBacklog("retrying")
	// With some recorded, a repeat of one that was not in flight can show.
	s.awaitCount(1, `(SELECT FROM `+withStatus+` OFFSET 100 LIMIT 1) AS enough`, "delivered")
	c.freezeClaimedAhead()
	require.NoError(t, s.dispatcher.Kill())
	inFlight := s.sending()
	s.start(s.dispatcher)

	deliveries, arrivals := c.settle(), c.arrivals()
	for id, delivery := range deliveries {
		rig.Has(t, delivery, rig.JSON{"status": "delivered"})
		if slices.Contains(inFlight, id) {
			assert.Contains(t, []int{1, 2}, arrivals[id], "requests for %s", id)
		} else {
			assert.Equal(t, 1, arrivals[id], "requests for %s", id)
		}
	}
}

func killInHoldingBacklog(t *testing.T) {
	s := startGapSystem(t, 1)
	c := s.startBacklog("holding")
	require.NoError(t, s.dispatcher.Kill())
	s.start(s.dispatcher)

	deliveries, arrivals := c.settle(), c.arrivals()
	var held, unsent int
	for id, delivery := range deliveries {
		if delivery.Get("status").String() != "held" {
			rig.Has(t, delivery, rig.JSON{"status": "delivered", "attempts": 1})
			assert.Equal(t, 1, arrivals[id], "requests for %s", id)
			continue
		}
		assert.LessOrEqual(t, arrivals[id], 1, "requests for %s", id)
		if held++; arrivals[id] == 0 {
			unsent++
		}
	}
	t.Logf("%d held, %d of them never sent", held, unsent)
	assert.Positive(t, held, "the kill missed the stream")
	// A success frees its slot before it is recorded, so the kill also holds some that were answered.
	assert.LessOrEqual(t, unsent, concurrency, "held and never sent")
}

func hangWhileClaimedAhead(t *testing.T) {
	// The dispatcher needs about 0.6 seconds. The rest is for a busy machine.
	const givenBackWithin = 4 * time.Second
	s := startGapSystem(t, 1)
	c := s.startBacklog("patient")
	c.freezeClaimedAhead()
	gate, open := rig.Gate()
	c.rx.Script(gate)
	s.thaw()
	hung := time.Now()

	s.awaitCount(concurrency, withStatus, "sending")
	assert.Less(t, time.Since(hung), givenBackWithin)
	s.awaitCount(len(c.published), `dispatcher.deliveries`)
	assert.Equal(t, concurrency, s.count(withStatus, "sending"))
	assert.Positive(t, s.count(withStatus, "pending"))
	assert.Zero(t, s.count(withStatus+` AND attempts > 0`, "pending"), "waiting spent an attempt")
	c.rx.Script()
	open()
	c.settleOnce()
}

func shareConcurrency(t *testing.T) {
	s := startGapSystem(t, 2)
	c := s.enrol("patient", rig.JSON{"max_concurrency": concurrency})
	var (
		mu           sync.Mutex
		atOnce, most int
	)
	add := func(requests int) {
		mu.Lock()
		defer mu.Unlock()
		atOnce += requests
		most = max(most, atOnce)
	}
	c.rx.Script(func(w http.ResponseWriter, req *http.Request) {
		add(1)
		defer add(-1)
		answerQuickly(w, req)
	})
	c.publish(backlog)
	// One dispatcher may keep the slots for a whole backlog, so publish small ones until both have had a part.
	rig.Await(t, func() error {
		c.rx.Await(len(c.published))
		for _, dispatcher := range s.Of(stack.Dispatcher) {
			sent, err := dispatcher.Counter("postrider_attempts_total", "")
			if err != nil || sent < backlog/20 {
				c.publish(largestOrderedBatch / 2)
				c.publish(largestOrderedBatch / 2)
				return errors.Join(fmt.Errorf("%s has made only %v attempts", dispatcher.Name, sent), err)
			}
		}
		return nil
	})
	c.settleOnce()
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, concurrency, most, "the most requests at once")
}

func keepOrder(t *testing.T) {
	s := startGapSystem(t, 1)
	c := s.enrol("patient", rig.JSON{"max_concurrency": 1})
	c.rx.Script(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Millisecond) })
	c.publish(backlog)
	// This shows that the order is kept while deliveries are claimed ahead.
	c.freezeClaimedAhead()
	s.thaw()
	c.settleOnce()
	for i, id := range rig.EventIDs(c.rx.Requests()) {
		require.Equal(t, c.published[i], id, "request %d is out of order", i)
	}
}
