package erasure_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

var cancelledAsErased = rig.JSON{"last_error_code": "event_erased", "subject": nil}

func within(pr *rig.PrivateRig, ws *rig.Workspace) rig.Client {
	return pr.Operator.With("Postrider-Workspace", ws.ID)
}

// eraseFully repeats a call until it is done, and returns its first answer.
func eraseFully(t *testing.T, operator rig.Client, path string) gjson.Result {
	t.Helper()
	erasure := operator.Delete(path).Expect(http.StatusOK)
	if erasure.Get("status").Str == "done" {
		return erasure
	}
	return awaitEventsErased(operator, erasure)
}

func awaitEventsErased(operator rig.Client, erasure gjson.Result) gjson.Result {
	return operator.Await("/v1/admin/event-erasures/"+erasure.Get("id").Str, rig.JSON{"status": "done"})
}

func TestErasingAnEvent(t *testing.T) {
	pr := rig.Private(t, rig.Settings{}) // before the others can, since this test is the longest
	t.Parallel()

	pr.Run("it removes the data and the responses, and cancels whatever is unsent", func(t *testing.T, pr *rig.PrivateRig) {
		mark, ws := rig.Unique("mark"), pr.Workspace()
		ws.Subscribe(pr.Receiver(saying(200, mark)).URL, keeping)
		ws.Subscribe(pr.Receiver(saying(500, mark)).URL, keeping)
		ws.Subscribe(pr.Receiver(postponing(mark)).URL, keeping)
		ws.Subscribe("", pulled)
		paused, leased := ws.Subscribe("", pulled), ws.Subscribe("", pulled)
		event := ws.Publish(holding(mark), rig.JSON{"subject": mark, "expires_at": pr.Clock.Now().Add(time.Hour)})
		ws.AwaitTotals(rig.JSON{"delivered": 1, "failed": 1, "pending": 4})
		ws.Patch(paused.Path, rig.JSON{"enabled": false}).Expect(http.StatusOK)
		lease := ws.Post(leased.Path+"/pull", rig.JSON{"lease": "1h"}).Expect(http.StatusOK).Get("deliveries.0.id").Str
		failed, delivered := ws.Deliveries("status=failed")[0], ws.Deliveries("status=delivered")[0]
		retrying := once(ws.Client)
		retrying.Post(pathOf(failed)+"/retry", rig.JSON{}).Expect(http.StatusAccepted)
		ws.Await(pathOf(failed), rig.JSON{"status": "failed", "attempts": 6})
		once(ws.Client).Post("/v1/filters/check", rig.JSON{"events": []string{"*"}, "filter": rig.JSON{"note": "other"}, "event_id": event}).Expect(http.StatusOK)
		awaitHeld(t, pr, mark, "matcher.events", "matcher.idempotent_replies", "dispatcher.events", "dispatcher.deliveries", "dispatcher.idempotent_replies")

		rig.Has(t, eraseFully(t, within(pr, ws), "/v1/events/"+event), rig.JSON{"events": 1, "cancelled": 4})
		assert.Empty(t, pr.Holding(mark))
		ws.AwaitTotals(rig.JSON{"delivered": 1, "failed": 1, "cancelled": 4})
		for _, delivery := range ws.Deliveries("status=cancelled") {
			rig.Has(t, delivery, cancelledAsErased)
		}
		rig.Has(t, ws.Get(pathOf(delivered)).Expect(http.StatusOK), rig.JSON{"event_id": event, "replay_obstacle.reason": "event_erased"})
		rig.Has(t, ws.Post(leased.Path+"/ack", rig.JSON{"delivery_ids": []string{lease}}).Expect(http.StatusOK), rig.JSON{"ignored": []string{lease}})

		ws.Get("/v1/events/"+event).Problem(404, "not_found")
		ws.Get("/v1/feed/"+mark).Problem(404, "not_found")
		ws.Get("/v1/feed/"+event).Problem(404, "not_found")
		ws.Post("/v1/filters/check", rig.JSON{"events": []string{"*"}, "event_id": event}).Problem(404, "not_found")
		assert.Empty(t, ws.Deliveries("q="+mark))
		ws.Post(pathOf(failed)+"/retry", rig.JSON{}).Problem(409, "not_retryable", "erased")
		ws.Post(pathOf(delivered)+"/resend", rig.JSON{}).Problem(409, "not_retryable", "erased")
		retrying.Post(pathOf(failed)+"/retry", rig.JSON{}).Problem(409, "idempotency_conflict", "erased")
		recovery := ws.Post("/v1/webhooks/"+failed.Get("subscription_id").Str+"/recover", rig.JSON{"since": time.Unix(1, 0)})
		rig.Has(t, recovery.Expect(http.StatusAccepted), rig.JSON{"queued": 0, "skipped.0.reason": "event_erased"})

		rig.Has(t, within(pr, ws).Delete("/v1/events/"+event).Expect(http.StatusOK), rig.JSON{"status": "done", "events": 0, "cancelled": 0})
		pr.Operator.Await("/v1/admin/audit", rig.JSON{fmt.Sprintf(`entries.#(target==%q)#.action`, event): []string{"event.erased"}})
	})

	pr.Run("publishing it again is a duplicate, and neither a back-fill nor a recovery finds it", func(t *testing.T, pr *rig.PrivateRig) {
		mark, ws, rx, searcher := rig.Unique("mark"), pr.Workspace(), pr.Receiver(), pr.Receiver()
		hook := ws.Subscribe(rx.URL)
		ws.Patch(hook.Path, rig.JSON{"enabled": false}).Expect(http.StatusOK)
		ws.Publish(holding(mark), rig.JSON{"id": "erased"})
		ws.Publish(`{}`, rig.JSON{"id": "kept"})
		rig.Has(t, eraseFully(t, within(pr, ws), "/v1/events/erased"), rig.JSON{"events": 1, "cancelled": 0})

		ws.Patch(hook.Path, rig.JSON{"enabled": true}).Expect(http.StatusOK)
		rig.Has(t, ws.TryPublish(holding(mark), rig.JSON{"id": "erased"}).Expect(http.StatusAccepted), rig.JSON{"duplicate": true})
		ws.TryPublish(`{}`, rig.JSON{"id": "erased"}).Problem(409, "conflict")
		rig.Has(t, ws.Post(hook.Path+"/recover", rig.JSON{"since": time.Unix(1, 0), "missing": true}).Expect(http.StatusAccepted), rig.JSON{"queued": 1})
		ws.Post("/v1/saved-searches", rig.JSON{"name": "all", "prefilter": rig.JSON{"x": rig.JSON{"$exists": false}}, "events": []string{rig.EventType}, "webhook_url": searcher.URL}).Expect(http.StatusOK)
		assert.Equal(t, []string{"kept", "kept"}, rig.EventIDs(append(rx.Await(1), searcher.Await(1)...)))
		assert.Len(t, ws.Deliveries(""), 2)
		assert.Empty(t, pr.Holding(mark))
	})

	pr.Run("a subject that stays after an erasure by id goes with its own, even if that is a repeat", func(t *testing.T, pr *rig.PrivateRig) {
		subject, ws := rig.Unique("person"), pr.Workspace()
		ws.Subscribe(pr.Receiver().URL)
		for range 2 {
			event := ws.Publish(`{}`, rig.JSON{"subject": subject, "revision": "1"})
			ws.AwaitDelivery(event, "delivered")
			eraseFully(t, within(pr, ws), "/v1/events/"+event)
			assert.NotEmpty(t, pr.Holding(subject))
			eraseFully(t, within(pr, ws), "/v1/events?subject="+subject)
			assert.Empty(t, pr.Holding(subject))
		}
	})

	pr.Run("a held delivery is cancelled", func(t *testing.T, pr *rig.PrivateRig) {
		ws := pr.Workspace(rig.JSON{"profile": "propraven"})
		ws.Subscribe(pr.Receiver(rig.Drop).URL)
		event := ws.Publish(`{}`)
		ws.AwaitDelivery(event, "held")
		eraseFully(t, within(pr, ws), "/v1/events/"+event)
		ws.AwaitDelivery(event, "cancelled", cancelledAsErased)
	})

	pr.Run("an attempt in flight ends, keeps no response and is not retried, and its line waits for it", func(t *testing.T, pr *rig.PrivateRig) {
		mark, ws := rig.Unique("mark"), pr.Workspace(rig.JSON{"profile": "patient"})
		late, answer := after(saying(500, mark))
		rx := pr.Receiver(late, rig.Status(200))
		ws.Subscribe(rx.URL, keeping, rig.JSON{"ordering": "subscription"})
		event, next := ws.Publish(holding(mark)), ws.Publish(`{}`)
		rx.Await(1)
		rig.Has(t, within(pr, ws).Delete("/v1/events/"+event).Expect(http.StatusOK), rig.JSON{"status": "erasing", "events": 1, "cancelled": 0})
		assert.Len(t, rx.Requests(), 1)

		answer()
		ws.AwaitDelivery(event, "cancelled", cancelledAsErased, rig.JSON{"attempts": 1})
		ws.AwaitDelivery(next, "delivered")
		eraseFully(t, within(pr, ws), "/v1/events/"+event)
		assert.Equal(t, []string{event, next}, rig.EventIDs(rx.Requests()))
		assert.Empty(t, pr.Holding(mark))
	})

	pr.Run("an ordered line moves on", func(t *testing.T, pr *rig.PrivateRig) {
		ws, rx := pr.Workspace(), pr.Receiver(postponing(""), rig.Status(200))
		ws.Subscribe(rx.URL, rig.JSON{"ordering": "subject"})
		subject := rig.JSON{"subject": "order-7"}
		head, middle, last := ws.Publish(`{}`, subject), ws.Publish(`{}`, subject), ws.Publish(`{}`, subject)
		ws.AwaitDelivery(head, "pending", rig.JSON{"attempts": 1})
		eraseFully(t, within(pr, ws), "/v1/events/"+middle)
		eraseFully(t, within(pr, ws), "/v1/events/"+head)
		ws.AwaitDelivery(last, "delivered")
		assert.Equal(t, []string{head, last}, rig.EventIDs(rx.Requests()))
	})

	pr.Run("one that waits in the outbox or in a deferred job is never sent", func(t *testing.T, pr *rig.PrivateRig) {
		mark, ws, costly, rx := rig.Unique("mark"), pr.Workspace(), pr.Workspace(), pr.Receiver()
		ws.Subscribe(rx.URL, rig.JSON{"ordering": "subject"})
		costly.Subscribe(rx.URL, rig.JSON{"filter": rig.CostlyFilter()})
		costly.Subscribe(rx.URL)
		pr.Exec(stack.Matcher, rig.HoldJobs)
		// The row is written as if a reader had it for an hour.
		pr.Exec(stack.Matcher, `
			CREATE FUNCTION matcher.lease() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.keyed_lease := now() + interval ''1 hour''; RETURN NEW; END';
			CREATE TRIGGER lease BEFORE INSERT ON matcher.outbox FOR EACH ROW WHEN (NEW.topic = 'bulk_matches') EXECUTE FUNCTION matcher.lease()`)
		ws.Publish(holding(mark), rig.JSON{"id": "written", "subject": mark, "revision": "1"})
		costly.Publish(`{"note":"`+mark+`",`+rig.Padding()+`}`, rig.JSON{"id": "deferred"})
		rig.Has(t, eraseFully(t, within(pr, costly), "/v1/events/deferred"), rig.JSON{"events": 1})
		rig.Has(t, within(pr, ws).Delete("/v1/events?subject="+mark).Expect(http.StatusOK), rig.JSON{"status": "erasing", "events": 1})

		pr.Restart(stack.Dispatcher, func() {
			pr.Exec(stack.Matcher, `DROP TRIGGER lease ON matcher.outbox; UPDATE matcher.outbox SET keyed_lease = '-infinity' WHERE first_key IS NOT NULL;`+rig.ReleaseJobs)
		})
		ws.AwaitDelivery("written", "cancelled", cancelledAsErased)
		costly.AwaitDelivery(costly.Publish(`{}`, rig.JSON{"id": "later"}), "delivered")
		eraseFully(t, within(pr, ws), "/v1/events?subject="+mark)
		assert.Equal(t, []string{"later"}, rig.EventIDs(rx.Requests()))
		assert.Empty(t, pr.Holding(mark))
	})
}

func TestAnErasureActsWithinOneAudience(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	first, second := pr.Workspace(), pr.Workspace()
	for _, ws := range []*rig.Workspace{first, second} {
		ws.Subscribe(pr.Receiver(postponing("")).URL)
	}
	const subject = "user/Zoë & co?"
	bySubject := "/v1/events?subject=" + url.QueryEscape(subject)
	publishAll := func(id string) (ofFirst, ofSecond, ofAll string) {
		ofFirst, ofSecond, ofAll = rig.Unique("first"), rig.Unique("second"), rig.Unique("all")
		fields := rig.JSON{"id": id, "subject": subject}
		first.Publish(holding(ofFirst), fields)
		second.Publish(holding(ofSecond), fields)
		first.Publish(holding(ofAll), fields, broadcast)
		for _, ws := range []*rig.Workspace{first, second} {
			ws.Await("/v1/webhook-deliveries?status=pending&event_id="+id, rig.JSON{"deliveries.#.attempts": []int{1, 1}})
		}
		return ofFirst, ofSecond, ofAll
	}

	ofFirst, ofSecond, ofAll := publishAll("one")
	for _, path := range []string{"/v1/events/one?", bySubject + "&"} {
		pr.Operator.Delete(path).Problem(400, "invalid_request", "Postrider-Workspace", "broadcast")
		pr.Operator.Delete(path+"broadcast=false").Problem(400, "invalid_request")
		within(pr, first).Delete(path+"broadcast=true").Problem(400, "invalid_request", "only one")
	}
	within(pr, first).Delete("/v1/events").Problem(400, "invalid_request", "subject")
	within(pr, first).Delete("/v1/events?subject=a%00b").Problem(400, "invalid_request", "subject")
	within(pr, first).Delete("/v1/events/unknown").Problem(404, "not_found")
	within(pr, pr.Workspace()).Delete("/v1/events/one").Problem(404, "not_found")
	rig.Has(t, eraseFully(t, within(pr, first), "/v1/events?subject=user"), rig.JSON{"events": 0})

	rig.Has(t, eraseFully(t, within(pr, first), "/v1/events/one"), rig.JSON{"events": 1, "cancelled": 1})
	assert.Empty(t, pr.Holding(ofFirst))
	rig.Has(t, first.Get("/v1/events/one").Expect(http.StatusOK), rig.JSON{"data.note": ofAll})
	rig.Has(t, eraseFully(t, pr.Operator, "/v1/events/one?broadcast=true"), rig.JSON{"events": 1, "cancelled": 2})
	assert.Empty(t, pr.Holding(ofAll))
	rig.Has(t, second.Get("/v1/events/one").Expect(http.StatusOK), rig.JSON{"data.note": ofSecond})

	ofFirst, ofSecond, ofAll = publishAll("two")
	rig.Has(t, eraseFully(t, pr.Operator, bySubject+"&broadcast=true"), rig.JSON{"events": 1, "cancelled": 2})
	assert.Empty(t, pr.Holding(ofAll))
	rig.Has(t, eraseFully(t, within(pr, second), bySubject), rig.JSON{"events": 2, "cancelled": 2})
	assert.Empty(t, pr.Holding(ofSecond))
	rig.Has(t, first.Get("/v1/events/two").Expect(http.StatusOK), rig.JSON{"data.note": ofFirst})
	assert.Len(t, first.Deliveries("status=pending"), 1)
}

func TestASubjectWithManyEventsIsErasedAcrossARestart(t *testing.T) {
	t.Parallel()
	const events = 1300
	pr := rig.Private(t, rig.Settings{ExpectedErrors: []string{"a call failed"}})
	subject, ws := rig.Unique("person"), pr.Workspace()
	ws.Subscribe("", pulled, rig.JSON{"ordering": "subject"})
	ws.Subscribe("", pulled)
	ws.Publish(`{}`, rig.JSON{"subject": subject, "type": "unmatched"})
	// More than one search of the matcher reads.
	pr.Exec(stack.Matcher, `
		INSERT INTO matcher.events (key, audience, id, type, occurred_at, accepted_at, feed_position, fingerprint, data)
		SELECT nextval('matcher.keys'), $1, 'filler' || n, 'filler', now(), now(), 0, '', '{}' FROM generate_series(1, 12000) AS n`, ws.ID)
	ws.PublishMany(events, rig.JSON{"subject": subject, "revision": "1"})
	other := ws.Publish(`{}`, rig.JSON{"subject": "someone else"})
	ws.AwaitTotals(rig.JSON{"pending": 2*events + 2})

	// The matcher refuses to change its events, so the call leaves the job with its first page.
	pr.Exec(stack.Matcher, `ALTER TABLE matcher.events ADD CONSTRAINT kept CHECK (data <> '') NOT VALID`)
	erasure := within(pr, ws).Delete("/v1/events?subject=" + subject).Expect(http.StatusOK)
	rig.Has(t, erasure, rig.JSON{"status": "erasing"})
	pr.Restart(stack.Dispatcher, func() {
		pr.Exec(stack.Matcher, `ALTER TABLE matcher.events DROP CONSTRAINT kept`)
	})

	ws.AwaitTotals(rig.JSON{"cancelled": 2 * events, "pending": 2})
	rig.Await(t, func() error {
		if places := pr.Holding(subject); len(places) > 0 {
			return fmt.Errorf("the subject is in %v", places)
		}
		return nil
	})
	ws.Get("/v1/events/" + other).Expect(http.StatusOK)
	later := ws.Publish(`{}`, rig.JSON{"subject": subject, "revision": "1"})
	ws.Await("/v1/webhook-deliveries?event_id="+later, rig.JSON{"deliveries.#.status": []string{"pending", "pending"}})
	rig.Has(t, awaitEventsErased(pr.Operator, erasure), rig.JSON{"events": events + 1})
	ws.Get("/v1/events/" + later).Expect(http.StatusOK)

	rig.Has(t, eraseFully(t, within(pr, ws), "/v1/events?subject="+subject), rig.JSON{"events": 1, "cancelled": 2})
	pr.Operator.Await("/v1/admin/audit?workspace_id="+ws.ID, rig.JSON{`entries.#(action=="subject.erased")#|#`: 2})
	pr.Operator.Get("/v1/admin/event-erasures/none").Problem(http.StatusNotFound, "not_found")
}
