//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// twins are two workspaces that get the same changes and events. A costly filter keeps the second off the publish path.
type twins struct {
	s        *gapSystem
	operator rig.Client
	rx       *rig.Receiver
	both     [2]*rig.Workspace
	// hooks holds the subscriptions that have not been removed, and numbers gives twin subscriptions one number.
	hooks   [][2]rig.Webhook
	numbers map[string]int
	lapsed  bool
	events  int
}

func (s *gapSystem) enrolTwins() *twins {
	pr := s.Attach(s.t, 0)
	w := &twins{s: s, operator: pr.Operator, rx: pr.Receiver(), numbers: map[string]int{}}
	w.both = [2]*rig.Workspace{pr.Workspace(rig.JSON{"profile": "retrying"}), pr.Workspace(rig.JSON{"profile": "retrying"})}
	w.both[1].Subscribe(w.rx.URL, rig.JSON{"events": []string{"*"}, "filter": rig.CostlyFilter()})
	return w
}

func (w *twins) subscribe(fields rig.JSON) {
	pair, number := [2]rig.Webhook{w.both[0].Subscribe(w.rx.URL, fields), w.both[1].Subscribe(w.rx.URL, fields)}, len(w.numbers)/2
	w.hooks, w.numbers[pair[0].ID], w.numbers[pair[1].ID] = append(w.hooks, pair), number, number
}

func (w *twins) change(at int, method string, body any) {
	for i, ws := range w.both {
		ws.Do(method, w.hooks[at][i].Path, body).Expect(http.StatusOK)
	}
}

func (w *twins) setLapsed(lapsed bool) {
	for _, ws := range w.both {
		w.operator.Patch("/v1/admin/workspaces/"+ws.ID, rig.JSON{"lapsed": lapsed}).Expect(http.StatusOK)
	}
	w.lapsed = lapsed
}

// publish sends one event to both, as a broadcast or as one for each. A lost answer is tried again.
func (w *twins) publish(eventType string, n int, broadcast bool) {
	w.events++
	data, fields := fmt.Sprintf(`{"n":%d,%s}`, n, rig.Padding()), rig.JSON{"id": fmt.Sprint("e", w.events), "type": eventType}
	events := []string{w.both[0].Event(data, fields), w.both[1].Event(data, fields)}
	if broadcast {
		events = []string{w.both[0].Event(data, fields, rig.JSON{"workspace_id": nil, "broadcast": true})}
	}
	var answer rig.Answer
	rig.Await(w.s.t, func() error {
		if answer = w.operator.Post("/v1/events/batch", rig.Batch(events...)); answer.Status == http.StatusServiceUnavailable {
			return fmt.Errorf("%s", answer)
		}
		return nil
	})
	results := answer.Expect(http.StatusAccepted).Get("results").Array()
	assert.Equal(w.s.t, !w.lapsed, results[len(results)-1].Get("still_matching").Bool(), answer)
	assert.False(w.s.t, !broadcast && results[0].Get("still_matching").Bool(), answer)
}

// compare waits until all has been matched, and returns how many deliveries each twin has.
func (w *twins) compare() int {
	w.s.awaitCount(0, `matcher.deferred`)
	w.s.awaitCount(0, `matcher.outbox WHERE topic LIKE '%matches'`)
	var deliveries [2][]string
	for i, ws := range w.both {
		for _, d := range ws.Deliveries("") {
			deliveries[i] = append(deliveries[i], fmt.Sprint(d.Get("event_id"), " to ", w.numbers[d.Get("subscription_id").String()]))
		}
	}
	assert.ElementsMatch(w.s.t, deliveries[0], deliveries[1])
	return len(deliveries[0])
}

// killInDeferredTurn strikes when a turn has replaced its job, and is about to write the matches.
func killInDeferredTurn(t *testing.T) {
	s := startGapSystem(t, 1)
	w := s.enrolTwins()
	w.subscribe(rig.JSON{})
	turn := s.postgresProxy.holdStatement(t, "INSERT INTO outbox (topic, lane, payload, deliveries, event_key, match_key) VALUES")
	w.publish(rig.EventType, 1, true)
	turn.await(t, 1)
	require.Equal(t, 1, s.count(`matcher.deferred`))
	require.NoError(t, s.matcher.Kill())
	turn.cut()
	s.start(s.matcher)
	assert.Equal(t, 1, w.compare())
}
