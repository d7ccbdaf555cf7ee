package matcher_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// costly returns a filter that takes some twenty million comparisons to hold for the data.
func costly() (filter, data string) {
	var alternatives, values []string
	for i := range 1000 {
		alternatives = append(alternatives, fmt.Sprintf(`{"v":{"$suffix":"x%d"}}`, i))
	}
	for i := range 20_000 {
		values = append(values, fmt.Sprintf(`"%d"`, i))
	}
	return `{"$not":{"$or":[` + strings.Join(alternatives, ",") + `]}}`, `{"v":[` + strings.Join(values, ",") + `]}`
}

// matchedInOrder returns the subscription of each match in the outbox.
func (f *fixture) matchedInOrder() (subscriptionIDs []string) {
	for _, row := range f.written() {
		for _, event := range row.GetEvents() {
			for _, match := range event.GetMatches() {
				subscriptionIDs = append(subscriptionIDs, match.GetSubscriptionId())
			}
		}
	}
	return subscriptionIDs
}

func (f *fixture) globexSearch() *peerv1.Subscription {
	search := f.savedSearch("bystander", `{}`)
	search.WorkspaceId = "globex"
	return search
}

func TestBackfillsTakeTurnsByWorkspace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("", "news"))
	var searches []*peerv1.Subscription
	for i := range 90 {
		searches = append(searches, f.savedSearch(fmt.Sprint("a", i), `{}`))
	}
	f.feed.put(append(searches, f.globexSearch())...)
	f.awaitBackfills()

	sent := f.matchedInOrder()
	require.Len(t, sent, 91)
	assert.Contains(t, sent[:2], "bystander")
}

func TestABackfillWaitsWhileItsWorkspacesLaneIsFull(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("", "news"))
	f.stop()
	f.config.MaxBacklog = 300
	f.client = postriderv1.NewPublishServiceClient(f.dial(f.startReplica(), publisherKey))
	f.feed.put(subscription("all", "acme", "*"))
	_, err := f.publishBatch(slices.Repeat([]*postriderv1.PublishRequest{order("acme", "")}, 300)...)
	require.NoError(t, err)

	f.feed.put(f.savedSearch("search", `{}`), f.globexSearch())
	f.awaitSQL(`SELECT EXISTS (SELECT FROM backfills WHERE subscription_id = 'bystander' AND turn IS NULL)`)
	assert.Empty(t, f.sentTo("search"))

	f.exec(`DELETE FROM outbox`)
	f.awaitBackfills()
	assert.Len(t, f.sentTo("search"), 301)
}

func TestMatchesAreCountedUntilTheDispatcherTakesThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.feed.put(subscription("one", "acme", "*"), subscription("two", "acme", "*"), subscription("three", "globex", "*"))
	f.publish(order("globex", ""))
	_, err := f.publishBatch(slices.Repeat([]*postriderv1.PublishRequest{order("acme", "")}, 1000)...)
	require.NoError(t, err)
	viewer := postriderv1.NewBacklogServiceClient(f.dial(f.address, viewerKey))
	await := func(total int64) (counts *postriderv1.CountMatchesResponse) {
		require.Eventually(t, func() bool {
			counts, err = viewer.CountMatches(t.Context(), &postriderv1.CountMatchesRequest{})
			return err == nil && counts.GetTotal() == total
		}, time.Minute, 100*time.Millisecond)
		return counts
	}

	assert.Greater(t, await(2001).GetWaiting()["acme"], int64(1000))
	f.exec(`DELETE FROM outbox`)
	assert.Empty(t, await(0).GetWaiting())
}

func TestABackfillGivesWayInTheMiddleOfOneCostlyEvent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	filter, data := costly()
	f.publish(carrying(order("acme", "large"), data))
	f.publish(order("globex", "small"))
	f.feed.put(f.savedSearch("costly", filter), f.globexSearch())
	// A busy machine needs more turns, and longer ones. So each tenth of the alternatives has a wait of its own.
	for tried := 100; tried < 1000; tried += 100 {
		f.awaitSQL(`SELECT turn IS NULL OR $1 <= ANY (place_path) FROM backfills WHERE subscription_id = 'costly'`, tried)
	}
	f.awaitBackfills()

	assert.Equal(t, []string{"bystander", "costly"}, f.matchedInOrder())
}

func TestABackfillGivesWayBetweenPagesOfPayloads(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ids := strings.Fields("a b c d e f g h i")
	for _, id := range ids {
		f.publish(carrying(order("", id), `{"pad":"`+strings.Repeat("x", 1_000_000)+`"}`))
	}
	f.feed.put(f.savedSearch("search", `{}`), f.globexSearch())
	f.awaitBackfills()

	assert.Greater(t, len(slices.Compact(f.matchedInOrder())), 2, "the two alternate")
	assert.Equal(t, ids, f.sentTo("search"))
	assert.Equal(t, ids, f.sentTo("bystander"))
}

func TestMissedTakesSeveralStepsOverOneCostlyEvent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	filter, data := costly()
	paused := subscription("paused", "acme", "*")
	paused.Filter, paused.Enabled, paused.Pauses = []byte(filter), false, []*peerv1.Interval{{Start: f.anHourLater()}}
	f.feed.put(paused)
	f.publish(carrying(order("acme", "large"), data))

	events, steps := f.missed("paused", 0, math.MaxInt64)
	require.Len(t, events, 1)
	assert.Greater(t, len(steps), 2)
}

func TestCheckEndsInTheMiddleOfOneCostlyEvent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	filter, _ := costly()
	var values []string
	for i := range int64(145_000) {
		values = append(values, strconv.Quote(strings.ToUpper(strconv.FormatInt(i, 36))))
	}
	// Under 64 KiB and 1 MiB, and 290 million comparisons.
	f.publish(carrying(order("acme", "large"), `{"v":[`+strings.Join(values, ",")+`]}`))

	reply := f.check(&checkRequest{Filter: []byte(`{"$and":[` + filter + `,` + filter + `]}`)})
	assert.True(t, reply.GetTruncated())
	assert.Zero(t, reply.GetExamined())
}

func TestCheckGivesTheVerdictOfACostlyFilter(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	filter, data := costly()
	sample := &postriderv1.SampleEvent{Data: []byte(data)}

	assert.True(t, f.check(&checkRequest{Filter: []byte(filter), Event: sample}).GetEvent().GetMatched())
	verdict := f.check(&checkRequest{Filter: []byte(`{"$not":` + filter + `}`), Event: sample}).GetEvent()
	assert.False(t, verdict.GetMatched())
	assert.NotEmpty(t, verdict.GetReason())
}

func TestAJobThatTheFirstReleaseStoresWaitsForAnInsertThatIsUnderWay(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.awaitBackfills()
	var group errgroup.Group
	errUndo := errors.New("undo")

	require.ErrorIs(t, f.db.InTx(t.Context(), func(ctx context.Context) error {
		_, err := f.db.Exec(ctx, `
			INSERT INTO events (key, audience, id, type, occurred_at, accepted_at, feed_position, fingerprint, data)
			VALUES (1, 'acme', 'in-flight', '', now(), now(), 0, '', '')`)
		require.NoError(t, err)
		group.Go(func() error {
			_, err := f.publishBatch(order("acme", "in-flight"))
			return err
		})
		f.awaitSQL(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')`)
		group.Go(func() error {
			return f.asFirstRelease(`INSERT INTO backfills (subscription_id, position, before_key, turn)
				SELECT 'search', 3, coalesce(max(key), 0) + 1, NULL FROM events`)
		})
		f.awaitBlocked("advisory")
		return errUndo
	}), errUndo)
	require.NoError(t, group.Wait())

	assert.Equal(t, 1, f.count("events, backfills WHERE key < before_key"))
}

// asFirstRelease runs statements in one transaction of a session like those of the first release.
func (f *fixture) asFirstRelease(statements ...string) error {
	return f.db.InTx(f.t.Context(), func(ctx context.Context) error {
		for _, statement := range append([]string{`SET LOCAL postrider.own_bookkeeping = ''`}, statements...) {
			if _, err := f.db.Exec(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
}
