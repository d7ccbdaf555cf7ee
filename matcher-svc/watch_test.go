package matcher_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/outbox"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (f *fixture) trySnapshot(ctx context.Context, productID string, price int, revision string) (*postriderv1.PublishSnapshotResponse, error) {
	return postriderv1.NewWatchlistServiceClient(f.dial(f.address, publisherKey)).PublishSnapshot(ctx,
		&postriderv1.PublishSnapshotRequest{CanonicalProductId: productID, Price: fmt.Append(nil, price), Revision: revision})
}

// snapshot returns how many watches it triggered.
func (f *fixture) snapshot(productID string, price int, revision string) int {
	f.t.Helper()
	reply, err := f.trySnapshot(f.t.Context(), productID, price, revision)
	require.NoError(f.t, err)
	return int(reply.GetTriggered())
}

// addWatches gives a workspace webhook watches with a target of 250. Their ids are product/workspace/n, from 1.
func (f *fixture) addWatches(productID, workspaceID string, count int) {
	f.t.Helper()
	const step = 20_000 // well within the statement timeout
	for added := 0; added < count; added += step {
		_, err := f.db.Exec(f.t.Context(), `
			INSERT INTO watches (id, workspace_id, test_mode, product_id, target_price, every_revision, created_at)
			SELECT concat_ws('/', $1::text, $2::text, n), $2, false, $1, 250, false, now() FROM generate_series($3::int, $4) AS n`,
			productID, workspaceID, added+1, min(added+step, count))
		require.NoError(f.t, err)
	}
}

func (f *fixture) exec(statement string) {
	f.t.Helper()
	_, err := f.db.Exec(f.t.Context(), statement)
	require.NoError(f.t, err)
}

// holdScans gives no turn to the scans for which a condition holds. A replica that starts after the release goes on at once.
func (f *fixture) holdScans(condition string) (release func()) {
	f.exec(`CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'`)
	f.exec(`CREATE TRIGGER hold BEFORE UPDATE OF turn ON watch_scans FOR EACH ROW WHEN (` + condition + `) EXECUTE FUNCTION skip()`)
	return func() { f.exec(`DROP FUNCTION skip CASCADE`) }
}

func (f *fixture) awaitScans() {
	f.t.Helper()
	f.awaitSQL(`SELECT NOT EXISTS (SELECT FROM watch_scans) AND NOT EXISTS (SELECT FROM queued_snapshots)`)
}

// alerts returns "watch@revision" for each alert by webhook, in the order of their events.
func (f *fixture) alerts() (alerts []string) {
	f.t.Helper()
	require.NoError(f.t, f.db.Select(f.t.Context(), &alerts, `
		SELECT concat(alert->>'watchlist_id', '@', alert->>'revision')
		FROM events, LATERAL (SELECT convert_from(data, 'UTF8')::json AS alert) AS parsed WHERE type = 'watchlist.triggered' ORDER BY key`))
	return alerts
}

// alertsOf returns what the revision "b" of the product "p" fires of a workspace's first watches.
func alertsOf(workspaceID string, count int) (alerts []string) {
	for n := 1; n <= count; n++ {
		alerts = append(alerts, fmt.Sprintf("p/%s/%d@b", workspaceID, n))
	}
	return alerts
}

func (f *fixture) requireAlerts(want ...[]string) {
	f.t.Helper()
	require.Equal(f.t, slices.Sorted(slices.Values(slices.Concat(want...))), slices.Sorted(slices.Values(f.alerts())))
}

func TestOneWorkspacesManyWatchesDoNotPutAnothersAlertBehindThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot("p", 300, "a")
	f.addWatches("p", "acme", 3000)
	f.addWatches("p", "globex", 1)

	assert.Equal(t, 3001, f.snapshot("p", 200, "b"))
	f.awaitScans()
	f.requireAlerts(alertsOf("acme", 3000), alertsOf("globex", 1))
	assert.LessOrEqual(t, slices.Index(f.alerts(), "p/globex/1@b"), 500)
}

func TestScansTakeTurnsByWorkspaceAndNotByProduct(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	release := f.holdScans(`true`)
	for productID, workspaceID := range map[string]string{"p1": "acme", "p2": "acme", "p3": "acme", "p4": "acme", "p5": "globex"} {
		f.snapshot(productID, 300, "a")
		f.addWatches(productID, workspaceID, 600)
		f.snapshot(productID, 200, "b")
	}
	f.stop()
	// As the shared scans would leave it, so that all five start together.
	f.exec(`INSERT INTO watch_scans (product_id, workspace_id, oldest, after_workspace)
		SELECT DISTINCT product_id, workspace_id, 0, workspace_id FROM watches; DELETE FROM watch_scans WHERE workspace_id = ''`)
	release()
	f.startReplica()
	f.awaitScans()

	alerts := f.alerts()
	require.Len(t, alerts, 3000)
	assert.Less(t, slices.Index(alerts, "p5/globex/600@b"), 1600, "after two of acme's steps")
}

func TestAScanInProgressHoldsUpNoPublisherBackfillOrWatchCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot("p", 300, "a")
	f.addWatches("p", "globex", 1500)
	release := f.holdScans(`OLD.workspace_id <> '' AND OLD.after_seq > 0`)
	assert.Equal(t, 1500, f.snapshot("p", 200, "b"))
	f.awaitSQL(`SELECT count(*) = 500 FROM events`)

	f.publish(order("acme", "bystander"))
	f.feed.put(f.savedSearch("search", `{}`))
	f.awaitBackfills()
	assert.Equal(t, []string{"bystander"}, f.sentTo("search"))
	created, err := f.watchClient().CreateWatchlist(t.Context(), &postriderv1.CreateWatchlistRequest{
		CanonicalProductId: "p", TargetPrice: []byte("250"), Channel: "webhook",
	})
	require.NoError(t, err)
	assert.Equal(t, 1, f.snapshot("p", 190, "c"), "the others count as fired already")
	require.Less(t, len(f.alerts()), 1500)

	release()
	f.startReplica()
	f.awaitScans()
	f.requireAlerts(alertsOf("globex", 1500), []string{created.GetId() + "@c"})
}

func TestAProductsFullQueueRefusesOnlyItsOwnNewSnapshots(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot("p", 300, "a")
	f.addWatches("p", "acme", 600)
	release := f.holdScans(`true`)
	f.snapshot("p", 200, "b")
	f.exec(`SELECT queue_snapshot('p', now()) FROM generate_series(2, 200)`)

	_, err := f.trySnapshot(t.Context(), "p", 300, "c")
	requireRefusal(t, err, fault.RateLimited, `"p" has a backlog of 200 snapshots`)
	assert.Zero(t, f.snapshot("p", 200, "b"), "a repeat is ignored")
	f.snapshot("other", 300, "a")

	release()
	f.startReplica()
	f.awaitScans()
	retried, err := f.trySnapshot(t.Context(), "p", 300, "c")
	require.NoError(t, err)
	assert.False(t, retried.GetIgnored())
}

func TestAQueuedSnapshotCountsOnlySoManyWatches(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot("p", 300, "a")
	f.addWatches("p", "acme", 200_001)
	f.holdScans(`true`)
	assert.Equal(t, 200_000, f.snapshot("p", 200, "b"))
}

func TestSnapshotsThatWaitForOneProductLeaveConnectionsForOthers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot("p", 300, "a")
	client := postriderv1.NewWatchlistServiceClient(f.dial(f.address, publisherKey))
	var waiting errgroup.Group
	require.NoError(t, f.db.InTx(t.Context(), func(ctx context.Context) error {
		_, err := f.db.Exec(ctx, `SELECT FROM products FOR UPDATE`)
		for range 40 {
			waiting.Go(func() error {
				_, err := client.PublishSnapshot(t.Context(), &postriderv1.PublishSnapshotRequest{CanonicalProductId: "p", Price: []byte("1"), Revision: "b"})
				return err
			})
		}
		f.awaitBlocked("transactionid")
		f.snapshot("other", 300, "a")
		assert.Equal(t, 1, f.count(`pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`))
		return err
	}))
	require.NoError(t, waiting.Wait())
}

func (f *fixture) watchClient() postriderv1.WatchlistServiceClient {
	return postriderv1.NewWatchlistServiceClient(f.dial(f.address, watcherKey))
}

// One product's watches are so few that each snapshot is applied at once. The other has the same ones, and enough besides to queue.
func TestQueuedSnapshotsFireWhatImmediateOnesDo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const ballast = 600
	client, random := f.watchClient(), rand.New(rand.NewPCG(1, 2))
	price := func() int { return 10 * (1 + random.IntN(5)) }
	for _, productID := range []string{"few", "many"} {
		f.snapshot(productID, 300, "start")
	}
	f.addWatches("many", "globex", ballast)
	release := f.holdScans(`true`)
	require.Equal(t, ballast, f.snapshot("many", 200, "drop"))
	f.snapshot("few", 200, "drop")

	var pairs [][2]string
	twin, total := map[string]string{}, 0
	for i := range 150 {
		if i == 90 { // from here on, two replicas scan while the calls go on
			release()
			f.startReplica()
		}
		var pair [2]string
		action, target, flag, revision := random.IntN(10), price(), random.IntN(3) == 0, fmt.Sprint("r", i/3)
		if len(pairs) > 0 {
			pair = pairs[random.IntN(len(pairs))]
		}
		var triggered [2]int
		for side, productID := range []string{"few", "many"} {
			var err error
			switch {
			case action < 2 || len(pairs) == 0:
				var created *postriderv1.Watchlist
				created, err = client.CreateWatchlist(t.Context(), &postriderv1.CreateWatchlistRequest{
					CanonicalProductId: productID, TargetPrice: fmt.Append(nil, target), Channel: "webhook", EveryRevision: flag,
				})
				if pair[side] = created.GetId(); side == 1 {
					pairs, twin[pair[1]] = append(pairs, pair), pair[0]
				}
			case action == 2:
				_, err = client.UpdateWatchlist(t.Context(), &postriderv1.UpdateWatchlistRequest{Id: pair[side], TargetPrice: fmt.Append(nil, target)})
			case action == 3:
				_, err = client.UpdateWatchlist(t.Context(), &postriderv1.UpdateWatchlistRequest{Id: pair[side], Active: new(!flag)})
			case action == 4 && flag:
				_, err = client.DeleteWatchlist(t.Context(), &postriderv1.DeleteWatchlistRequest{Id: pair[side]})
				if side == 1 {
					pairs = slices.DeleteFunc(pairs, func(p [2]string) bool { return p == pair })
				}
			default:
				triggered[side] = f.snapshot(productID, target, revision)
			}
			require.NoError(t, err)
		}
		require.Equal(t, triggered[0], triggered[1], "step %d", i)
		total += triggered[0]
	}
	f.awaitScans()

	var immediate, queued []string
	for _, alert := range f.alerts() {
		if id, revision, _ := strings.Cut(alert, "@"); twin[id] != "" {
			queued = append(queued, twin[id]+"@"+revision)
		} else if revision != "drop" {
			immediate = append(immediate, alert)
		}
	}
	require.Greater(t, total, 100)
	assert.Len(t, immediate, total)
	assert.ElementsMatch(t, immediate, queued)
}

func TestAScanThatCrashesBetweenItsWatchesAndTheirAlertsLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot("p", 300, "a")
	f.addWatches("p", "acme", 1200)
	f.exec(`UPDATE watches SET email = 'ann@example.com' WHERE seq > 800`)
	release := f.holdScans(`OLD.workspace_id <> '' AND OLD.after_seq > 0`)
	assert.Equal(t, 1200, f.snapshot("p", 200, "b"))
	f.awaitSQL(`SELECT count(*) = 500 FROM events`)
	f.stop()
	release()

	f.blockingWrites("outbox", func() {
		f.startReplica()
		f.killBlocked()
		f.stop()
	})
	assert.Equal(t, 500, f.count("watches WHERE fired_revision <> 0"))

	f.address = f.startReplica()
	retried, err := f.trySnapshot(t.Context(), "p", 200, "b")
	require.NoError(t, err)
	assert.True(t, retried.GetIgnored())
	f.awaitScans()
	f.requireAlerts(alertsOf("acme", 800))
	var rows [][]byte
	require.NoError(t, f.db.Select(t.Context(), &rows, `SELECT payload FROM outbox WHERE topic = $1`, outbox.PriceAlerts))
	var mailed []string
	for _, payload := range rows {
		var row peerv1.PriceAlerts
		require.NoError(t, proto.Unmarshal(payload, &row))
		for _, alert := range row.GetAlerts() {
			mailed = append(mailed, alert.GetWatchId()+"@b")
		}
	}
	assert.Equal(t, alertsOf("acme", 1200)[800:], mailed)
}

// killBlocked ends the session of a transaction that has written something, and now waits for a table.
func (f *fixture) killBlocked() {
	f.t.Helper()
	f.awaitSQL(`SELECT coalesce(bool_or(pg_terminate_backend(pid)), false) FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event = 'relation' AND backend_xid IS NOT NULL`)
}

func TestASnapshotThatCrashesBeforeItIsQueuedCanBeSentAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot("p", 300, "a")
	f.addWatches("p", "acme", 600)

	f.blockingWrites("queued_snapshots", func() {
		var publisher errgroup.Group
		publisher.Go(func() error {
			_, err := f.trySnapshot(t.Context(), "p", 200, "b")
			return err
		})
		f.killBlocked()
		require.Error(t, publisher.Wait())
	})
	assert.Equal(t, 600, f.snapshot("p", 200, "b"))
	f.awaitScans()
	f.requireAlerts(alertsOf("acme", 600))
}

func TestASnapshotOfTheFirstReleaseKeepsItsPlaceBehindQueuedOnes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot("p", 300, "a")
	f.addWatches("p", "acme", 600)
	release := f.holdScans(`true`)
	f.snapshot("p", 200, "b")
	require.NoError(t, f.asFirstRelease(`UPDATE products SET price = 300, revision = 'c', revision_number = 3`))
	// The first release has fired this one for a still newer snapshot.
	require.NoError(t, f.asFirstRelease(`UPDATE watches SET fired_revision = 4 WHERE id = 'p/acme/600'`))
	release()
	f.startReplica()
	f.awaitScans()

	f.requireAlerts(alertsOf("acme", 599))
	assert.Equal(t, 599, f.count("watches WHERE fired_revision = 0"))
}

func TestAnExpiredSnapshotThatNobodyWatchesIsPrunedAndItsProductCanReturn(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, productID := range []string{"gone", "watched", "lasting"} {
		f.snapshot(productID, 300, "a")
		f.snapshot(productID, 300, "b")
	}
	f.addWatches("watched", "acme", 1)
	_, err := f.db.Exec(t.Context(), `UPDATE products SET expires_at = $1 WHERE id <> 'lasting'`, f.clock.Now())
	require.NoError(t, err)
	var last int64
	require.NoError(t, f.db.Get(t.Context(), &last, `SELECT revision_number FROM products WHERE id = 'gone'`))

	f.clock.Advance(30 * 24 * time.Hour)
	f.awaitSQL(`SELECT array_agg(id::text ORDER BY id) = '{lasting,watched}' FROM products`)

	f.snapshot("gone", 300, "c")
	assert.Equal(t, 1, f.count(fmt.Sprint(`products WHERE id = 'gone' AND revision_number > `, last)), "its alerts would count as superseded")
}
