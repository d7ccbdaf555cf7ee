package metrics

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func openDB(t *testing.T) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(storetest.PostgresURL(t), "audit")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), Migrations()))
	return db
}

func stored(t *testing.T, db *postgres.DB) (rows int) {
	t.Helper()
	require.NoError(t, db.Get(t.Context(), &rows, `SELECT count(*) FROM counts`))
	return rows
}

var acme = auth.Caller{WorkspaceID: "acme"}

func change(subscription, status string, delta int64) *peerv1.DeliveryCount {
	return &peerv1.DeliveryCount{WorkspaceId: "acme", SubscriptionId: subscription, Status: status, Delta: delta}
}

func add(t *testing.T, counts *Counts, changes ...*peerv1.DeliveryCount) {
	t.Helper()
	require.NoError(t, counts.Add(t.Context(), changes))
}

func byStatus(t *testing.T, counts *Counts, caller auth.Caller, subscription string) map[string]int64 {
	t.Helper()
	got, err := counts.GetMetrics(auth.WithCaller(t.Context(), caller), &postriderv1.GetMetricsRequest{SubscriptionId: subscription})
	require.NoError(t, err)
	return got.GetByStatus()
}

func TestCountsAreKeptByWorkspaceModeAndSubscription(t *testing.T) {
	t.Parallel()
	counts := New(openDB(t))
	inTestMode := change("a", "held", 7)
	inTestMode.TestMode = true
	add(t, counts, change("a", "pending", 2), change("b", "pending", 3), change("a", "pending", 1), inTestMode)
	add(t, counts, change("a", "pending", -1), change("a", "delivered", 1))

	assert.Equal(t, map[string]int64{"pending": 5, "delivered": 1}, byStatus(t, counts, acme, ""))
	assert.Equal(t, map[string]int64{"pending": 2, "delivered": 1}, byStatus(t, counts, acme, "a"))
	assert.Equal(t, map[string]int64{"held": 7}, byStatus(t, counts, auth.Caller{WorkspaceID: "acme", TestMode: true}, ""))
	assert.Empty(t, byStatus(t, counts, auth.Caller{WorkspaceID: "other"}, "a"))
}

func TestADecreaseThatComesEarlyIsKeptButNeverShown(t *testing.T) {
	t.Parallel()
	counts := New(openDB(t))
	add(t, counts, change("a", "pending", -1), change("a", "delivered", 1))
	assert.Equal(t, map[string]int64{"delivered": 1}, byStatus(t, counts, acme, ""))
	add(t, counts, change("a", "pending", 1))
	assert.Equal(t, map[string]int64{"delivered": 1}, byStatus(t, counts, acme, ""))
}

func TestCountsThatReachZeroLeaveNoRow(t *testing.T) {
	t.Parallel()
	counts := New(openDB(t))
	add(t, counts, change("a", "sending", 1), change("a", "sending", -1))
	add(t, counts, change("a", "failed", 2), change("b", "failed", 1))
	add(t, counts, change("a", "failed", -2))
	assert.Equal(t, 2, stored(t, counts.db))
	add(t, counts, change("b", "failed", -1))
	assert.Zero(t, stored(t, counts.db))
}

func TestReplicasChangeTheSameCountsWithoutDeadlockOrLoss(t *testing.T) {
	t.Parallel()
	counts := New(openDB(t))
	const subscriptions, rounds = 200, 10
	var replicas errgroup.Group
	for _, sign := range []int64{1, -1, 1, -1} {
		var changes []*peerv1.DeliveryCount
		for i := range subscriptions {
			changes = append(changes, change(strconv.Itoa(i), "pending", sign), change(strconv.Itoa(i), "delivered", 1))
		}
		replicas.Go(func() error {
			for range rounds {
				if err := counts.Add(t.Context(), changes); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, replicas.Wait())
	assert.Equal(t, map[string]int64{"delivered": 4 * rounds * subscriptions}, byStatus(t, counts, acme, ""))
	assert.Equal(t, subscriptions+1, stored(t, counts.db), "one row each, and one that answers for the workspace")
}

func TestDecodeTakesJSONAsPostgresWritesIt(t *testing.T) {
	t.Parallel()
	changes, err := Decode([]byte(`{"counts" : [{"workspace_id": "acme", "error_code": null, "delta": -2, "newer_field": 1}]}`))
	require.NoError(t, err)
	assert.Equal(t, map[key]int64{{workspaceID: "acme"}: -2}, merge(changes))

	changes, err = Decode([]byte(`{"counts": null}`))
	require.NoError(t, err)
	assert.Empty(t, changes)

	for _, bad := range []string{``, `[]`, `{"counts": [{"status": "\u0000"}]}`} {
		_, err = Decode([]byte(bad))
		assert.Error(t, err, bad)
	}
}
