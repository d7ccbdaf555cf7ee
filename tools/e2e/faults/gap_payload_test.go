//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func killPastRetention(t *testing.T) {
	// The dispatcher copies a payload that takes over a tenth of this to reach it.
	const retention = 10 * time.Second
	s := startGapSystem(t, 1, fmt.Sprint("POSTRIDER_RETENTION=", retention))
	c := s.enrol("retrying")
	c.rx.Script(rig.Hang, rig.Status(http.StatusOK))
	id := c.publish(1)[0]
	c.rx.Await(2)
	require.NoError(t, s.dispatcher.Kill())
	require.Equal(t, 1, s.count(uncopied))

	// A pass that starts after the retention has ended would remove the event, but for its outbox row.
	s.awaitCount(0, `matcher.events WHERE accepted_at > now() - $1::interval`, (retention + time.Second).String())
	pruned := s.postgresProxy.holdAnswers(t, matcherPrune, 1)
	pruned.await(t, 1)
	pruned.cut()
	require.Zero(t, s.count(`matcher.events WHERE id = $1`, c.published[0]), "the acknowledged event was not pruned")

	s.start(s.dispatcher)
	c.AwaitDelivery(id, "delivered", rig.JSON{"attempts": 2})
	assert.Equal(t, 2, c.arrivals()[id])
	s.awaitCount(0, `matcher.events`)
}

func stopMatcherBeforeRetry(t *testing.T) {
	s := startGapSystem(t, 1)
	c := s.enrol("patient")
	gate, open := rig.Gate()
	c.rx.Script(func(w http.ResponseWriter, req *http.Request) {
		gate(w, req)
		w.WriteHeader(http.StatusInternalServerError)
	}, rig.Status(http.StatusOK))
	id := c.publish(1)[0]
	c.rx.Await(2)
	require.Equal(t, 1, s.count(uncopied))

	// The matcher stops before the failure is known, so that no retry can come first.
	require.NoError(t, s.matcher.Stop())
	open()
	s.awaitCount(1, withStatus+` AND attempts = 2`, "delivered")
	assert.Equal(t, 2, c.arrivals()[id])
	s.start(s.matcher) // the fleet expects to end it
}
