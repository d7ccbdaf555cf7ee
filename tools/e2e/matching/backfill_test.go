package matching_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// inMatchOrder returns the requests' subjects by rising entity_id.
func inMatchOrder(requests []rig.Request) []string {
	slices.SortFunc(requests, func(a, b rig.Request) int { return cmp.Compare(a.Get("entity_id").Int(), b.Get("entity_id").Int()) })
	return column(requests, subjectPath)
}

func TestABackFillHasOwnAndBroadcastEventsButNeverAnotherWorkspaces(t *testing.T) {
	t.Parallel()
	pr := rig.Broadcasting(t)
	s, data := newSearcher(t, pr), fmt.Sprintf(`{"tag": %q}`, rig.Unique("tag"))
	pr.Workspace().Publish(data, rig.JSON{"subject": "private"})
	s.announce("own", data)
	s.announce("unmatched", `{}`)
	s.Publish(data, broadcast, rig.JSON{"subject": "public"})

	s.save(data)
	s.expectOnly("own", "public")
	assert.Equal(t, []string{"own", "public"}, inMatchOrder(s.rx.Requests()))
	s.Get("/v1/feed/public").Expect(http.StatusOK)
	s.Get("/v1/feed/private").Problem(http.StatusNotFound, "not_found")
}

func TestAChangedFilterBackFillsOnlyWhatWasNotSentBefore(t *testing.T) {
	t.Parallel()
	s := newSearcher(t, rig.Shared(t))
	s.announce("small", `{"budget": 100}`)
	s.announce("large", `{"budget": 900}`)
	s.announce("medium", `{"budget": 300}`)
	s.save(`{"budget": {"$gte": 500}}`)
	s.expectOnly("large")
	s.save(`{"budget": {"$gte": 200}}`)
	s.expectOnly("large", "medium")
}

func TestABackFillRacingLivePublishesDeliversEachMatchOnce(t *testing.T) {
	t.Parallel()
	const publishers, each = 4, 30
	s := newSearcher(t, rig.Shared(t))
	subject := func(publisher, n int) string { return fmt.Sprint(publisher, "-", n) }
	var saved rig.Answer
	answers := rig.Together(publishers, func(publisher int) (answer rig.Answer) {
		for n := range each {
			if publisher == 0 && n == each/3 {
				saved = s.trySave("Racing", `{}`)
			}
			if answer = s.TryPublish(`{}`, rig.JSON{"subject": subject(publisher, n)}); answer.Status != http.StatusAccepted {
				break
			}
		}
		return answer
	})

	var subjects []string
	for publisher, answer := range answers {
		answer.Expect(http.StatusAccepted)
		for n := range each {
			subjects = append(subjects, subject(publisher, n))
		}
	}
	saved.Expect(http.StatusOK)
	s.expectOnly(subjects...)
}

func TestBackFillsWithTimeAndOutages(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})

	pr.Run("across matcher restarts the newest thousand arrive once, oldest first", func(t *testing.T, pr *rig.PrivateRig) {
		s := newSearcher(t, pr.Rig)
		events := s.PublishMany(1100)
		pr.Restart(stack.Matcher, func() { s.save(`{"n": {"$lt": 1050}}`) })
		// The first stop left the back-fill unstarted. This one comes at some point of its run.
		pr.Restart(stack.Matcher, nil)
		s.rx.Await(1)
		pr.Restart(stack.Matcher, nil)

		s.AwaitTotals(rig.JSON{"delivered": 1000})
		assert.Equal(t, events[50:1050], inMatchOrder(s.rx.Requests()))
	})

	pr.Run("only the last day is back-filled, and its matches are dated now", func(t *testing.T, pr *rig.PrivateRig) {
		s := newSearcher(t, pr.Rig)
		s.announce("25 hours old", `{}`)
		pr.Clock.Advance(2 * time.Hour)
		s.announce("23 hours old", `{}`)
		pr.Clock.Advance(23 * time.Hour)

		savedAt := pr.Clock.Now().UTC().Format(time.DateTime)
		s.save(`{}`)
		s.expectOnly("23 hours old")
		assert.Greater(t, s.rx.Requests()[0].Get("occurred_at").String(), savedAt)
	})
}

func TestABackFillSendsNoSupersededEvent(t *testing.T) {
	t.Parallel()
	s := newSearcher(t, rig.Shared(t))
	s.Publish(`{"open": true}`, revision("withdrawn", "1"))
	s.Publish(`{"open": false}`, revision("withdrawn", "2"))
	current := s.Publish(`{"open": true}`, revision("current", "1"))

	s.save(`{"open": true}`)
	s.AwaitDelivery(current, "delivered")
	assert.Len(t, s.Deliveries("subject=withdrawn"), len(s.Deliveries("subject=withdrawn&status=cancelled")))
	assert.Equal(t, []string{"current"}, column(s.rx.Requests(), subjectPath))
}
