//go:build linux

package upgrade

import (
	"database/sql"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// redisHolds is the most deliveries of one subscription that the schedule has in Redis.
const redisHolds = 2000

func TestWhatAReleaseStoredHoldsUnderTheCurrentBuild(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release string) {
		s := startStored(t, release)
		s.storeHistory()
		s.storeIdempotentRequests()
		s.awaitUnreadTopics()
		s.recordAnswers()
		s.storeBacklog()
		s.leaveWorkUnfinished()

		s.upgrade()

		s.answers.check(t)
		s.checkDuplicates()
		s.checkRotation()
		s.checkHistoryCanBeContinued()
		s.checkBacklog()
		s.checkUnfinishedWork()
	})
}

// stored is one replica of each service, and a customer for each kind of thing that the release leaves behind.
type stored struct {
	t     *testing.T
	fleet *fleet.Fleet
	rig   *rig.Rig
	db    *sql.DB

	delivered, failed, held, waiting, searching *customer
	backlog, unread, sending, sendingHeld       *customer

	answers  answers
	rotation gjson.Result
	// keyedEvent is the id that the release derived from an idempotency key.
	keyedEvent string
	// backlogged are the backlog's deliveries as the release listed them.
	backlogged []gjson.Result
	crash      crash
}

func startStored(t *testing.T, release string) *stored {
	f, postgresURL := startFleet(t, release, 1)
	db, err := sql.Open("postgres", postgresURL)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return &stored{t: t, fleet: f, rig: f.Attach(t, 0), db: db}
}

func (s *stored) enrol(name, profile string, subscription ...rig.JSON) *customer {
	return newCustomer(s.t, s.rig, name, profile).subscribe(subscription...).serve()
}

// storeHistory leaves a delivery in every status that lasts, with incidents, an open rotation and a saved search.
func (s *stored) storeHistory() {
	s.delivered = s.enrol("delivered", "retrying", rig.JSON{"filter": rig.JSON{"of": "delivered"}, "headers": rig.JSON{"X-Team": "a"}})
	s.delivered.AwaitDelivery(s.delivered.publish("first", rig.JSON{"subject": "order-1"}), "delivered")
	s.delivered.AwaitDelivery(s.delivered.publish("large"+failsOnce), "delivered", rig.JSON{"attempts": 2})
	s.rotation = s.delivered.Post(s.delivered.hook.Path+"/secret-rotation", rig.JSON{}).Expect(http.StatusCreated)

	s.failed = s.enrol("failed", "single-attempt")
	s.failed.AwaitDelivery(s.failed.publish("large"+failsOnce), "failed")
	s.failed.Await(s.failed.hook.Path+"/incidents", rig.JSON{"incidents.#.status": []string{"open"}})

	s.held = s.enrol("held", "holding")
	s.held.AwaitDelivery(s.held.publish("first"+dropsOnce), "held")

	s.waiting = s.enrol("waiting", "slow-retry")
	for _, revision := range []string{"old", "new"} {
		id := s.waiting.publish(revision+failsOnce, rig.JSON{"subject": "order-1", "revision": revision})
		s.waiting.AwaitDelivery(id, "pending", rig.JSON{"attempts": 1, "waiting_for": "retry"})
	}
	s.waiting.AwaitDelivery("old"+failsOnce, "cancelled")

	s.searching = newCustomer(s.t, s.rig, "searching", "retrying")
	s.searching.expectSecret(s.saveSearch().Get("secret").String())
	s.searching.serve().AwaitDelivery(s.searching.publish("first", rig.JSON{"subject": "order-1"}), "delivered")
}

func (s *stored) saveSearch() gjson.Result {
	search := rig.JSON{"name": "My orders", "prefilter": rig.JSON{"of": "searching"}, "webhook_url": s.searching.endpoint.URL}
	return s.searching.Post("/v1/saved-searches", search).Expect(http.StatusOK)
}

func (s *stored) storeIdempotentRequests() {
	s.answers.record(http.StatusCreated, func() rig.Answer { return s.subscribeWithKey("order.refunded") })
	s.answers.record(http.StatusCreated, func() rig.Answer {
		return s.rig.Operator.With("Idempotency-Key", "once").Post("/v1/admin/workspaces", rig.JSON{"name": "Created once"})
	})
	s.keyedEvent = s.publishWithKey().Get("id").String()
}

func (s *stored) subscribeWithKey(eventType string) rig.Answer {
	return s.delivered.With("Idempotency-Key", "once").Post("/v1/webhooks", rig.JSON{"url": s.delivered.endpoint.URL, "events": []string{eventType}})
}

// publishWithKey publishes an event that takes its id from the key. No subscription matches it.
func (s *stored) publishWithKey() gjson.Result {
	event := s.delivered.Event(`{}`, rig.JSON{"type": "order.viewed"})
	return s.rig.Operator.With("Idempotency-Key", "once").Post("/v1/events", event).Expect(http.StatusAccepted)
}

// recordAnswers reads everything about the customers whose deliveries stay as they are.
func (s *stored) recordAnswers() {
	get := func(c rig.Client, path string) gjson.Result {
		return s.answers.record(http.StatusOK, func() rig.Answer { return c.Get(path) })
	}
	for _, c := range []*customer{s.delivered, s.failed, s.held, s.waiting, s.searching} {
		get(c.operator, "/v1/admin/workspaces/"+c.ID)
		for _, path := range []string{"/v1/account", "/v1/webhooks", "/v1/saved-searches", "/v1/webhook-audit", "/v1/webhook-incidents"} {
			get(c.Client, path)
		}
		// The hourly series moves with the clock.
		s.answers.record(http.StatusOK, func() rig.Answer {
			metrics := c.Get("/v1/webhook-metrics")
			metrics.Body = gjson.Get(metrics.Body, "{total,by_status,by_error_code,success_rate}").Raw
			return metrics
		})
		for _, delivery := range get(c.Client, "/v1/webhook-deliveries").Get("deliveries").Array() {
			c.checkData(get(c.Client, "/v1/webhook-deliveries/"+delivery.Get("id").String()))
			get(c.Client, "/v1/events/"+delivery.Get("event_id").String())
			for _, member := range []string{"status", "event_id", "event_type", "subscription_id"} {
				get(c.Client, "/v1/webhook-deliveries?"+member+"="+delivery.Get(member).String())
			}
		}
		if c != s.searching {
			for _, path := range []string{"", "/health", "/incidents"} {
				get(c.Client, c.hook.Path+path)
			}
		}
	}
	cursor := get(s.delivered.Client, "/v1/webhook-deliveries?limit=1").Get("next_offset").String()
	get(s.delivered.Client, "/v1/webhook-deliveries?limit=1&offset="+cursor)
	get(s.delivered.Client, "/v1/webhook-deliveries?subject=order-1")
	get(s.delivered.Client, s.delivered.hook.Path+"/secret-rotation")
	get(s.searching.Client, "/v1/feed/order-1")
}

// storeBacklog uses a rate limit, since a paused subscription's deliveries need not be in Redis at all.
func (s *stored) storeBacklog() {
	size := redisHolds + bulkSize
	if *long {
		size *= 4
	}
	s.backlog = s.enrol("backlog", "retrying", rig.JSON{"rate_limit": 1})
	for len(s.backlog.acknowledgedIDs()) < size {
		s.backlog.publishBulk()
	}
	s.backlog.Await("/v1/webhook-metrics", rig.JSON{"total": len(s.backlog.acknowledgedIDs())})
	s.backlogged = s.backlog.Deliveries("")
	require.Greater(s.t, s.backlog.Get(s.backlog.hook.Path+"/health").Expect(http.StatusOK).Get("pending").Int(), int64(redisHolds))
}

// leaveWorkUnfinished stops the readers of every outbox, one of them in mid-request, and then writes to each.
func (s *stored) leaveWorkUnfinished() {
	require.NoError(s.t, s.fleet.Of(stack.Audit)[0].Stop())
	s.unread = s.enrol("unread", "single-attempt")
	s.unread.AwaitDelivery(s.unread.publish("first"+failsOnce), "failed")

	s.sending, s.sendingHeld = s.enrol("sending", "retrying"), s.enrol("sending-held", "holding")
	for _, c := range []*customer{s.sending, s.sendingHeld} {
		c.awaitRequests(c.publish("large" + hangsOnce))
		c.AwaitDelivery("large"+hangsOnce, "sending")
	}
	s.crash = kill(s.t, s.fleet.Of(stack.Dispatcher)[0])

	s.unread.publish("single")
	s.unread.publish("large")
	s.unread.publishBulk()
	s.awaitUnreadTopics("audit", "bulk_matches", "counts", "incidents", "matches")
}

// awaitUnreadTopics waits until the outboxes have rows of exactly these topics, given in order.
// It reads only tables that the release wrote.
func (s *stored) awaitUnreadTopics(topics ...string) {
	s.t.Helper()
	rig.Await(s.t, func() error {
		var unread pq.StringArray
		err := s.db.QueryRowContext(s.t.Context(), `SELECT ARRAY(
			SELECT topic FROM subscriptions.outbox UNION SELECT topic FROM matcher.outbox UNION SELECT topic FROM dispatcher.outbox
			ORDER BY topic)`).Scan(&unread)
		if err == nil && !slices.Equal(unread, topics) {
			return fmt.Errorf("the outboxes hold %v, not %v", unread, topics)
		}
		return err
	})
}

// upgrade stops what is left of the release, and starts the current build on the same stores.
func (s *stored) upgrade() {
	for _, name := range []string{stack.Gateway, stack.Matcher, stack.Subscriptions} {
		require.NoError(s.t, s.fleet.Of(name)[0].Stop())
	}
	for _, r := range s.fleet.Replicas {
		r.Binary = fleet.CurrentBinary(s.t)
		require.NoError(s.t, r.Start())
		rig.Await(s.t, r.Probe)
	}
}
