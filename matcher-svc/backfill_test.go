package matcher_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/interval"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (f *fakeSubscriptions) position() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return int64(len(f.changes))
}

// savedSearch returns acme's search for orders, which asks for a back-fill as the feed's next change.
func (f *fixture) savedSearch(id, filter string) *peerv1.Subscription {
	search := subscription(id, "acme", "order.*")
	search.Filter = []byte(filter)
	search.Backfill = &peerv1.Backfill{Position: f.feed.position() + 1, RequestedAt: f.clock.Now().UnixMicro()}
	return search
}

func (f *fixture) awaitBackfills() {
	f.t.Helper()
	f.awaitSQL(`SELECT position = $1 AND NOT EXISTS (SELECT FROM backfills WHERE turn IS NOT NULL) FROM backfill_feed`, f.feed.position())
}

// sentTo returns the ids of the events that matched a subscription, in the outbox's order.
func (f *fixture) sentTo(subscriptionID string) (ids []string) {
	f.t.Helper()
	var matchKeys []int64
	for _, row := range f.written() {
		for _, event := range row.GetEvents() {
			for _, match := range event.GetMatches() {
				if match.GetSubscriptionId() == subscriptionID {
					ids, matchKeys = append(ids, event.GetId()), append(matchKeys, match.GetKey())
				}
			}
		}
	}
	assert.Len(f.t, slices.Compact(slices.Sorted(slices.Values(matchKeys))), len(ids), "each match has its own key")
	return ids
}

// publishMany publishes acme's orders, numbered from zero in their data, and returns their ids.
func (f *fixture) publishMany(count int) (ids []string) {
	f.t.Helper()
	events := make([]*postriderv1.PublishRequest, count)
	for n := range events {
		ids = append(ids, fmt.Sprint("n", n))
		events[n] = carrying(order("acme", ids[n]), fmt.Sprintf(`{"n":%d}`, n))
	}
	for batch := range slices.Chunk(events, 1000) {
		_, err := f.publishBatch(batch...)
		require.NoError(f.t, err)
	}
	return ids
}

// blockingWrites runs during while nobody can write to the table.
func (f *fixture) blockingWrites(table string, during func()) {
	f.t.Helper()
	require.NoError(f.t, f.db.InTx(f.t.Context(), func(ctx context.Context) error {
		_, err := f.db.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0") // however long during takes
		require.NoError(f.t, err)
		_, err = f.db.Exec(ctx, "LOCK TABLE "+table+" IN SHARE MODE")
		require.NoError(f.t, err)
		during()
		return nil
	}))
}

func (f *fixture) awaitBlocked(lockType string) {
	f.t.Helper()
	f.awaitSQL(`SELECT EXISTS (SELECT FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event_type = 'Lock' AND wait_event = $1)`, lockType)
}

// awaitBlockedInsert names the statement, since a pruner may be waiting for the table too.
func (f *fixture) awaitBlockedInsert(table string) {
	f.t.Helper()
	f.awaitSQL(`SELECT EXISTS (SELECT FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event = 'relation' AND query LIKE $1)`, "%INSERT INTO "+table+"%")
}

// awaitFence waits until the back-fills have read the whole feed, and are waiting for a batch.
func (f *fixture) awaitFence() {
	f.t.Helper()
	f.awaitSQL(`SELECT fence = $1 AND position < fence AND EXISTS (SELECT FROM pg_stat_activity
		WHERE datname = current_database() AND pid <> pg_backend_pid() AND query LIKE '%SELECT virtualtransaction%') FROM backfill_feed`, f.feed.position())
}

func carrying(req *postriderv1.PublishRequest, data string) *postriderv1.PublishRequest {
	req.Data = []byte(data)
	return req
}

func TestBackfillSendsTheLastDaysStandingMatchesOldestFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("acme", "too-old"))
	f.clock.Advance(24*time.Hour + time.Minute)
	f.publish(order("acme", "own"))
	f.publish(order("globex", "theirs"))
	f.publish(order("", "broadcast"))
	f.publish(carrying(order("acme", "filtered-out"), `{"n":2}`))
	f.publish(revised(order("acme", "superseded"), "p1", "A"))
	f.publish(revised(order("acme", "current"), "p1", "B"))
	expired := order("acme", "expired")
	expired.ExpiresAt = timestamppb.New(f.clock.Now())
	f.publish(expired)
	lapse := &peerv1.Interval{Start: f.clock.Now().UnixMicro()}
	f.publish(order("", "while-lapsed"))
	lapse.End = f.clock.Now().UnixMicro()
	f.feed.putWorkspace(&peerv1.Workspace{Id: "acme", Lapses: []*peerv1.Interval{lapse}})

	f.feed.put(f.savedSearch("search", `{"n":1}`))
	f.awaitBackfills()

	require.Equal(t, []string{"own", "broadcast", "current"}, f.sentTo("search"))
	rows := f.written()
	row := rows[len(rows)-1]
	assert.Empty(t, row.lane)
	first, last := row.GetEvents()[0], row.GetEvents()[2]
	assert.Less(t, last.GetKey(), first.GetMatches()[0].GetKey())
	assert.Less(t, first.GetMatches()[0].GetKey(), last.GetMatches()[0].GetKey())
	assert.Equal(t, "acme/p1", last.GetRevision().GetSource())
	assert.Equal(t, last.GetKey(), last.GetRevision().GetNumber())
}

func TestBackfillWaitsForAResumeAndSkipsWhatCameDuringThePause(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("acme", "before"))
	pausedAt := f.anHourLater()
	f.publish(order("acme", "while-paused"))
	search := f.savedSearch("search", `{}`)
	search.Enabled, search.Pauses = false, []*peerv1.Interval{{Start: pausedAt}}
	f.feed.put(search)
	f.awaitSQL(`SELECT parked_in IS NOT NULL FROM backfills`)
	require.Empty(t, f.sentTo("search"))

	resumed := proto.CloneOf(search)
	resumed.Enabled, resumed.Pauses[0].End = true, f.anHourLater()+interval.ResumeMargin.Microseconds()
	f.feed.put(resumed)
	f.awaitBackfills()
	assert.Equal(t, []string{"before"}, f.sentTo("search"))
}

func TestBackfillHasWhatCameJustAfterAResume(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	pause := &peerv1.Interval{Start: f.anHourLater()}
	f.publish(order("acme", "while-paused"))
	pause.End = f.anHourLater() + interval.ResumeMargin.Microseconds()
	f.publish(order("acme", "just-after"))

	search := f.savedSearch("search", `{}`)
	search.Pauses = []*peerv1.Interval{pause}
	f.feed.put(search)
	f.awaitBackfills()
	assert.Equal(t, []string{"just-after"}, f.sentTo("search"))
}

func TestBackfillWaitsForALapseToEnd(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("acme", "before"))
	lapsedAt := f.anHourLater()
	f.feed.change(&peerv1.ChangesResponse{
		Subscriptions: []*peerv1.Subscription{f.savedSearch("search", `{}`)},
		Workspaces:    []*peerv1.Workspace{{Id: "acme", Lapsed: true, Lapses: []*peerv1.Interval{{Start: lapsedAt}}}},
	})
	f.awaitSQL(`SELECT parked_in IS NOT NULL FROM backfills`)
	require.Empty(t, f.sentTo("search"))

	f.feed.putWorkspace(&peerv1.Workspace{Id: "acme", Lapses: []*peerv1.Interval{{Start: lapsedAt, End: f.anHourLater()}}})
	f.awaitBackfills()
	assert.Equal(t, []string{"before"}, f.sentTo("search"))
}

func TestBackfillKeepsTheNewestThousandInTheWorkspacesLane(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ids := f.publishMany(2700)

	f.feed.put(f.savedSearch("search", `{"n":{"$lt":1200}}`))
	f.awaitBackfills()

	assert.Equal(t, ids[200:1200], f.sentTo("search"))
	assert.Equal(t, "bulk:acme", f.written()[0].lane)
}

func TestBackfillSplitsLargePayloadsAcrossRows(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ids := strings.Fields("a b c d e f")
	for _, id := range ids {
		f.publish(carrying(order("acme", id), `{"pad":"`+strings.Repeat("x", 1_000_000)+`"}`))
	}

	f.feed.put(f.savedSearch("search", `{}`))
	f.awaitBackfills()

	assert.Equal(t, ids, f.sentTo("search"))
	assert.Len(t, f.written(), 2)
}

func TestBackfillRunsOncePerRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publishMany(2)
	search := f.savedSearch("search", `{"n":0}`)
	f.feed.put(search)
	f.awaitBackfills()

	f.feed.put(search)
	f.awaitBackfills()
	assert.Equal(t, []string{"n0"}, f.sentTo("search"), "another change brings the same request")

	f.feed.put(f.savedSearch("search", `{"n":1}`))
	f.awaitBackfills()
	assert.Equal(t, []string{"n0", "n1"}, f.sentTo("search"))
}

func TestBackfillIsDroppedOnceItsSearchIsRemovedOrChanged(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publishMany(2)

	f.blockingWrites("backfills", func() {
		f.feed.put(f.savedSearch("removed", `{}`), f.savedSearch("changed", `{"n":0}`))
		f.feed.put(&peerv1.Subscription{Id: "removed", WorkspaceId: "acme", Removed: true})
		f.feed.put(f.savedSearch("changed", `{"n":1}`))
	})
	f.awaitBackfills()

	assert.Empty(t, f.sentTo("removed"))
	assert.Equal(t, []string{"n1"}, f.sentTo("changed"))
	assert.Equal(t, 1, f.count("backfills"))
}

func TestBackfillWaitsForAnEventThatWasMatchedButNotYetCommitted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var publisher errgroup.Group

	f.awaitBackfills()
	f.blockingWrites("events", func() {
		publisher.Go(func() error {
			_, err := f.publishBatch(revised(order("acme", "in-flight"), "p1", "A")) // a revision takes a transaction
			return err
		})
		f.awaitBlockedInsert("events")
		f.feed.put(f.savedSearch("search", `{}`))
		f.awaitFence()
	})
	require.NoError(t, publisher.Wait())
	f.awaitBackfills()

	assert.Equal(t, []string{"in-flight"}, f.sentTo("search"))
}

func TestBackfillWaitsForAnInsertThatIsUnderWayAndStopsNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var publisher errgroup.Group
	errUndo := errors.New("undo")
	other := postriderv1.NewPublishServiceClient(f.dial(f.startReplica(), publisherKey))

	// The insert stops at an id that is taken and not committed.
	require.ErrorIs(t, f.db.InTx(t.Context(), func(ctx context.Context) error {
		_, err := f.db.Exec(ctx, `
			INSERT INTO events (key, audience, id, type, occurred_at, accepted_at, feed_position, fingerprint, data)
			VALUES (1, 'acme', 'in-flight', '', now(), now(), 0, '', '')`)
		require.NoError(t, err)
		f.awaitBackfills()
		publisher.Go(func() error {
			_, err := f.publishBatch(order("acme", "in-flight"))
			return err
		})
		f.awaitSQL(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')`)
		f.feed.put(f.savedSearch("search", `{}`))
		f.awaitFence()
		_, err = other.Publish(t.Context(), order("acme", "later"))
		require.NoError(t, err)
		assert.Zero(t, f.count("backfills"), "the scan has not begun")
		return errUndo
	}), errUndo)
	require.NoError(t, publisher.Wait())
	f.awaitBackfills()

	assert.Equal(t, []string{"later", "in-flight"}, f.sentTo("search"))
}

func TestAnEventThatABackfillOvertakesIsMatchedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var publisher errgroup.Group

	f.blockingWrites("events", func() {
		publisher.Go(func() error {
			results, err := f.publishBatch(order("acme", "overtaken"))
			if err == nil {
				assert.EqualValues(t, 1, results[0].GetMatched())
			}
			return err
		})
		f.awaitBlockedInsert("events")
		f.feed.put(f.savedSearch("search", `{}`))
		f.awaitBackfills()
	})
	require.NoError(t, publisher.Wait())

	assert.Equal(t, []string{"overtaken"}, f.sentTo("search"))
}

func TestBackfillAndLiveMatchingOnTwoReplicasSendEachEventOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	replicas := []postriderv1.PublishServiceClient{f.client, postriderv1.NewPublishServiceClient(f.dial(f.startReplica(), publisherKey))}
	const publishers, each, searches = 4, 50, 5

	var (
		group errgroup.Group
		want  []string
	)
	for p := range publishers {
		for n := range each {
			want = append(want, fmt.Sprint(p, "-", n))
		}
		ids := want[p*each:]
		group.Go(func() error {
			for n, id := range ids {
				if p == 0 && n%(each/searches) == 5 {
					f.feed.put(f.savedSearch(fmt.Sprint("search", n/(each/searches)), `{"n":1}`))
				}
				batch := &postriderv1.PublishBatchRequest{Events: []*postriderv1.PublishRequest{order("acme", id), order("globex", "theirs-"+id)}}
				if _, err := replicas[p%2].PublishBatch(t.Context(), batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	f.awaitBackfills()

	for s := range searches {
		assert.ElementsMatch(t, want, f.sentTo(fmt.Sprint("search", s)))
	}
}

func TestBackfillInterruptedByARestartSendsEachEventOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ids := f.publishMany(1500)

	// The matcher stops after it has saved some of its scan, and between ending the job and writing its matches.
	f.blockingWrites("outbox", func() {
		// The newest events match, so the first step saves some however soon its time is up.
		f.feed.put(f.savedSearch("search", `{"$or":[{"n":{"$lt":100}},{"n":{"$gte":1400}}]}`))
		f.awaitSQL(`SELECT cardinality(found) > 0 FROM backfills`)
		f.awaitBlockedInsert("outbox")
		f.stop()
	})
	require.Empty(t, f.sentTo("search"))

	f.startReplica()
	f.awaitBackfills()
	assert.Equal(t, slices.Concat(ids[:100], ids[1400:]), f.sentTo("search"))
}
