package matching_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestAMatchArrivesAsOneSignedPostWithMoxladesExactBody(t *testing.T) {
	t.Parallel()
	s := newSearcher(t, rig.Shared(t))
	secret := s.save(`{"skill": "django"}`).Get("secret").String()
	before := time.Now().Truncate(time.Second)
	s.announce("0222", `{"skill": "rails"}`)
	s.Publish(`{"skill": "django"}`, rig.JSON{"subject": "0221", "occurred_at": "2020-01-01T00:00:00Z"})
	s.expectOnly("0221")

	request := s.rx.Requests()[0]
	assert.Equal(t, http.MethodPost, request.Method)
	assert.Equal(t, "application/json", request.Header.Get("Content-Type"))
	id, occurredAt := request.Get("entity_id").Int(), request.Get("occurred_at").String()
	assert.Equal(t, fmt.Sprintf(`{"event_type":"search.matched","entity_type":"run","entity_id":%d,"from_state":null,"to_state":"matched",`+
		`"occurred_at":%q,"payload":{"upwork_id":"0221","mission":"django-jobs"}}`, id, occurredAt), request.Body)
	assert.Less(t, id, int64(1)<<53)

	matchedAt, err := time.Parse("2006-01-02 15:04:05.000+00", occurredAt)
	require.NoError(t, err)
	assert.WithinRange(t, matchedAt, before, time.Now(), "the time is the match's, and not the event's")
	assert.Regexp(t, "^whsec_", secret)
	assert.WithinRange(t, time.Unix(signedAt(t, request, secret), 0), before, time.Now())
}

func TestEachSearchThatMatchesGetsItsOwnEntityID(t *testing.T) {
	t.Parallel()
	s := newSearcher(t, rig.Shared(t))
	s.trySave("One", `{}`).Expect(http.StatusOK)
	s.trySave("Two", `{}`).Expect(http.StatusOK)
	event := s.Publish(`{}`)

	s.expectOnly(event, event) // Without a subject, the event's id stands in.
	requests := s.rx.Requests()
	assert.ElementsMatch(t, []string{"one", "two"}, column(requests, "payload.mission"))
	assert.NotEqual(t, requests[0].Get("entity_id").Int(), requests[1].Get("entity_id").Int())
}

func TestMatchesGoOutInEntityIDOrder(t *testing.T) {
	t.Parallel()
	s := newSearcher(t, rig.Shared(t))
	s.Patch("/v1/webhooks/"+s.save(`{}`).Get("id").String(), rig.JSON{"max_concurrency": 1}).Expect(http.StatusOK)
	events := s.PublishMany(20)

	requests := s.rx.Await(len(events))
	assert.Equal(t, events, column(requests, subjectPath))
	assert.IsIncreasing(t, column(requests, "entity_id"))
}

func TestTheSecretIsShownOnlyOnSavingAndSavingAgainKeepsIt(t *testing.T) {
	t.Parallel()
	s := newSearcher(t, rig.Shared(t))
	first := s.save(`{"skill": "django"}`)
	secret := first.Get("secret").String()
	rig.Has(t, s.save(`{"skill": "flask"}`), rig.JSON{"id": first.Get("id").String(), "saved": "django-jobs", "secret": secret})
	s.trySave("django  JOBS", `{}`).Problem(http.StatusConflict, "conflict")

	list := s.Get(searches).Expect(http.StatusOK)
	rig.Has(t, list, rig.JSON{"searches.#": 1, "searches.0.prefilter.skill": "flask"})
	assert.NotContains(t, list.Raw, secret)
	s.announce("new", `{"skill": "flask"}`)
	signedAt(t, s.rx.Await(1)[0], secret)
}

func TestASearchFromBeforeSigningArrivesUnsignedUntilItIsSavedAgain(t *testing.T) {
	t.Parallel()
	s := newSearcher(t, rig.Shared(t))
	s.announce("before the import", `{}`)
	s.operator.Post(imports, rig.JSON{"subscriptions": []rig.JSON{
		{"workspace_id": s.ID, "name": "Django jobs", "prefilter": rig.JSON{}, "webhook_url": s.rx.URL, "unsigned": true},
	}}).Expect(http.StatusOK)
	s.announce("unsigned", `{}`)
	assert.NotContains(t, s.rx.Await(1)[0].Header, signatureHeader)

	secret := s.save(`{}`).Get("secret").String()
	require.NotEmpty(t, secret)
	rig.Has(t, s.save(`{}`), rig.JSON{"secret": secret})
	s.announce("signed", `{}`)
	signedAt(t, s.rx.Await(2)[1], secret)
	s.expectOnly("unsigned", "signed")
}

func TestADeletedSearchMatchesNothingMore(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	s := newSearcher(t, pr)
	s.save(`{}`)
	pr.Workspace().Delete(searches+"/django-jobs").Problem(http.StatusNotFound, "not_found")
	s.Delete(searches + "/django-jobs").Expect(http.StatusOK)
	assert.Empty(t, s.List(searches, "searches"))
	rig.Has(t, s.TryPublish(`{}`).Expect(http.StatusAccepted), rig.JSON{"matched": 0})
}

func TestTheFeedHasTheNewestEventThatMatchedForThisWorkspace(t *testing.T) {
	t.Parallel()
	pr := rig.Broadcasting(t)
	s, other, tag := newSearcher(t, pr), pr.Workspace(), rig.Unique("tag")
	s.save(fmt.Sprintf(`{"tag": %q}`, tag))
	about, newest := rig.JSON{"subject": tag}, fmt.Sprintf(`{"tag":%q, "v":2.0}`, tag)
	s.Publish(fmt.Sprintf(`{"tag":%q}`, tag), broadcast, about)
	id := s.Publish(newest, broadcast, about)
	s.Publish(`{"matches":"nothing"}`, broadcast, about)
	s.announce("unmatched", `{}`)
	s.rx.Await(2)

	item := s.Get("/v1/feed/" + tag).Expect(http.StatusOK)
	rig.Has(t, item, rig.JSON{"id": id, "type": rig.EventType})
	assert.Equal(t, newest, item.Get("data").Raw)
	s.Get("/v1/feed/unmatched").Problem(http.StatusNotFound, "not_found")
	other.Get("/v1/feed/"+tag).Problem(http.StatusNotFound, "not_found")
}

func TestALapsedPlanPausesASearchAndWhatItMissedIsNeverSent(t *testing.T) {
	t.Parallel()
	s := newSearcher(t, rig.Shared(t))
	s.save(`{"skill": "django"}`)
	s.setLapsed(true)
	rig.Has(t, s.TryPublish(`{"skill": "django"}`).Expect(http.StatusAccepted), rig.JSON{"matched": 0})
	s.announce("missed", `{"skill": "flask"}`)
	assert.Len(t, s.List(searches, "searches"), 1)

	s.setLapsed(false)
	s.announce("live", `{"skill": "django"}`)
	s.announce("back-filled", `{"skill": "flask"}`)
	s.save(`{"skill": {"$in": ["django", "flask"]}}`)
	s.expectOnly("live", "back-filled")
}

func TestMoxladesRetries(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})

	pr.Run("any answer outside 2xx gets six attempts with doubling waits and one body", func(t *testing.T, pr *rig.PrivateRig) {
		statuses := []int{400, 410, 429, 302, 500, 404}
		var script []rig.Reply
		for _, status := range statuses {
			script = append(script, rig.Status(status).With("Retry-After", "600"))
		}
		s := newSearcher(t, pr.Rig, script...)
		secret := s.save(`{}`).Get("secret").String()
		event := s.Publish(`{}`)
		for i := range 5 {
			attempt := awaitAttempt(t, s.Workspace, event, i)
			due := attempt.Get("next_attempt_at").Time()
			assert.InDelta(t, 2*time.Second<<i, due.Sub(attempt.Get("finished_at").Time()), float64(10*time.Millisecond))
			pr.Clock.Advance(max(0, due.Sub(pr.Clock.Now())))
		}
		s.AwaitDelivery(event, "failed", rig.JSON{"attempts": 6, "next_attempt_at": nil, "attempt_history.#.http_status": statuses})

		requests := s.rx.Requests()
		assert.Equal(t, slices.Repeat([]string{requests[0].Body}, 6), column(requests, "@this"))
		assert.GreaterOrEqual(t, signedAt(t, requests[5], secret)-signedAt(t, requests[0], secret), int64(62), "each attempt is signed afresh")
	})

	pr.Run("a match cut off by the network is sent again under its id, behind a later one", func(t *testing.T, pr *rig.PrivateRig) {
		s := newSearcher(t, pr.Rig, rig.Drop, rig.Status(500), rig.Status(500), rig.Status(500), rig.Status(204))
		s.save(`{}`)
		first := s.announce("first", `{}`)
		// After the fourth failure the wait is long enough for a slow machine.
		for i := range 3 {
			pr.Clock.Advance(max(0, awaitAttempt(t, s.Workspace, first, i).Get("next_attempt_at").Time().Sub(pr.Clock.Now())))
		}
		awaitAttempt(t, s.Workspace, first, 3)
		s.AwaitDelivery(s.announce("second", `{}`), "delivered")
		pr.Clock.Advance(16 * time.Second)
		s.AwaitDelivery(first, "delivered")

		requests := s.rx.Requests()
		require.Equal(t, []string{"first", "first", "first", "first", "second", "first"}, column(requests, subjectPath))
		assert.Equal(t, requests[0].Get("entity_id").Int(), requests[5].Get("entity_id").Int())
	})

	pr.Run("a queued match waits while the plan is lapsed, and goes once it is paid", func(t *testing.T, pr *rig.PrivateRig) {
		s := newSearcher(t, pr.Rig, rig.Status(500))
		s.save(`{}`)
		event := s.Publish(`{}`)
		awaitAttempt(t, s.Workspace, event, 0)
		s.setLapsed(true)
		attempts := s.AwaitDelivery(event, "pending", rig.JSON{"waiting_for": "lapsed"}).Get("attempts").Int()
		s.rx.Script(rig.Status(200))
		pr.Clock.Advance(time.Minute)

		bystander := newSearcher(t, pr.Rig)
		bystander.save(`{}`)
		bystander.AwaitDelivery(bystander.Publish(`{}`), "delivered")
		assert.Len(t, s.rx.Requests(), int(attempts))
		s.setLapsed(false)
		s.AwaitDelivery(event, "delivered", rig.JSON{"attempts": attempts + 1})
	})
}

func TestAReceiverHasTenSecondsToAnswer(t *testing.T) {
	t.Parallel()
	s := newSearcher(t, rig.Shared(t), rig.Hang, rig.Status(200))
	s.save(`{}`)
	attempt := awaitAttempt(t, s.Workspace, s.Publish(`{}`), 0)
	rig.Has(t, attempt, rig.JSON{"error_code": "timeout"})
	assert.NotEmpty(t, attempt.Get("next_attempt_at").String())
	// The deadline is fixed just before the attempt starts.
	assert.GreaterOrEqual(t, attempt.Get("duration_ms").Int(), int64(9000))
}

func TestASearchMayNotPointAtPlainHTTPOrAnInternalAddress(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Allow: "none"})
	ws := pr.Workspace(rig.JSON{"profile": "moxlade"})
	save := func(scheme, address string) rig.Answer {
		host := rig.Unique("hooks") + ".example.com"
		pr.Network.Resolve(host, address)
		return ws.Post(searches, rig.JSON{"name": "jobs", "prefilter": rig.JSON{}, "webhook_url": scheme + "://" + host + "/"})
	}
	for _, address := range []string{"10.0.0.7", "127.0.0.1", "169.254.7.7", "240.0.0.1", "::1"} {
		save("https", address).Problem(http.StatusUnprocessableEntity, "destination_denied")
	}
	save("http", rig.PublicAddress).Problem(http.StatusUnprocessableEntity, "destination_denied")
	save("https", rig.PublicAddress).Expect(http.StatusOK)
	assert.Empty(t, pr.Network.Dialed())
}

// awaitAttempt waits until an event's only delivery has finished the attempt with this index.
func awaitAttempt(t *testing.T, ws *rig.Workspace, eventID string, index int) (attempt gjson.Result) {
	t.Helper()
	rig.Await(t, func() error {
		list := ws.Get("/v1/webhook-deliveries?event_id=" + eventID).Expect(http.StatusOK)
		if attempt = list.Get(fmt.Sprint("deliveries.0.attempt_history.", index)); attempt.Get("finished_at").String() == "" {
			return fmt.Errorf("attempt %d has not finished: %s", index+1, list.Raw)
		}
		return nil
	})
	return attempt
}

func TestTheFeedFindsAnySubjectAndAnEventWithoutOneByItsID(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	ws.Subscribe(pr.Receiver().URL)
	for _, subject := range []string{"a:b@c+d", "a/b", "a%2Fb", "https://example.com/jobs?id=1", ""} {
		fields := rig.JSON{}
		if subject != "" {
			fields["subject"] = subject
		}
		id := ws.Publish(`{}`, fields)
		ws.AwaitDelivery(id, "delivered")
		rig.Has(t, ws.Get("/v1/feed/"+url.QueryEscape(cmp.Or(subject, id))).Expect(http.StatusOK), rig.JSON{"id": id})
	}
}
