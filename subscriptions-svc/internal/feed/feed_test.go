package feed_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/profile"
	"github.com/postrider-dev/postrider/internal/storetest"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/schema"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// open returns a database with the workspace "acme" at position 1.
func open(tb testing.TB) *postgres.DB {
	tb.Helper()
	db, err := postgres.Open(storetest.PostgresURL(tb), schema.Name)
	require.NoError(tb, err)
	tb.Cleanup(func() { db.Close() })
	require.NoError(tb, db.Migrate(tb.Context(), schema.Migrations()))
	require.NoError(tb, putWorkspace(tb.Context(), db, "acme"))
	return db
}

func putWorkspace(ctx context.Context, db *postgres.DB, id string) error {
	return feed.Write(ctx, db, 1, func(ctx context.Context, position int64) error {
		_, err := db.Exec(ctx, `
			INSERT INTO workspaces (id, ordinal, position, name, profile, plan, created_at)
			VALUES ($1, $2, $2, 'name', 'standard', 'unlimited', now())
			ON CONFLICT (id) DO UPDATE SET position = $2`, id, position)
		return err
	})
}

// addSubscriptions names each one for its position, as in "wh_2".
func addSubscriptions(ctx context.Context, db *postgres.DB, count, eventsBytes int) error {
	return feed.Write(ctx, db, count, func(ctx context.Context, first int64) error {
		_, err := db.Exec(ctx, `
			INSERT INTO subscriptions (id, workspace_id, test_mode, ordinal, position, generation, epoch, url, events,
				max_concurrency, signature, sealed_credentials, header_names, created_at)
			SELECT 'wh_' || p, 'acme', false, p, p, p, p, 'https://hooks.example', ARRAY[repeat('e', $3)], 32, 'hmac', '', '{}', now()
			FROM generate_series($1::bigint, $1 + $2 - 1) p`, first, count, eventsBytes)
		return err
	})
}

// reader follows the feed, and keeps the position at which it last saw each row.
type reader struct {
	server *feed.Server
	since  int64
	seen   map[string]int64
}

func newReader(db *postgres.DB) *reader {
	return &reader{server: feed.NewServer(db, new(profile.Catalog), nil), seen: map[string]int64{}}
}

func (r *reader) next(t *testing.T, limit int32) *peerv1.ChangesResponse {
	t.Helper()
	page, err := r.server.Changes(t.Context(), &peerv1.ChangesRequest{Since: r.since, Limit: limit})
	require.NoError(t, err)
	require.LessOrEqual(t, len(page.GetWorkspaces())+len(page.GetSubscriptions()), int(limit))
	note := func(id string, position int64) {
		require.True(t, r.since < position && position <= page.GetPosition(), "%s is outside its page", id)
		r.seen[id] = position
	}
	for _, w := range page.GetWorkspaces() {
		note(w.GetId(), w.GetPosition())
	}
	for _, s := range page.GetSubscriptions() {
		note(s.GetId(), s.GetPosition())
	}
	r.since = page.GetPosition()
	return page
}

func TestAReaderMissesNoChangeOfConcurrentWriters(t *testing.T) {
	t.Parallel()
	db := open(t)
	errAbandoned := errors.New("abandoned")
	var writers errgroup.Group
	for writer := range 8 {
		writers.Go(func() error {
			for round := range 30 {
				err := db.InTx(t.Context(), func(ctx context.Context) error {
					err := errors.Join(addSubscriptions(ctx, db, 1+round%3, 8), putWorkspace(ctx, db, fmt.Sprint("w", writer, "_", round%7)))
					if err == nil && round%5 == 0 {
						return errAbandoned
					}
					return err
				})
				if err != nil && !errors.Is(err, errAbandoned) {
					return err
				}
			}
			return nil
		})
	}
	written := make(chan error, 1)
	go func() { written <- writers.Wait() }()

	r := newReader(db)
	for caughtUp := false; !caughtUp; {
		finished := len(written) == 1
		caughtUp = !r.next(t, 5).GetMore() && finished
	}
	require.NoError(t, <-written)

	var rows []struct {
		ID       string
		Position int64
	}
	require.NoError(t, db.Select(t.Context(), &rows, `SELECT id, position FROM workspaces UNION ALL SELECT id, position FROM subscriptions`))
	stored, positions := map[string]int64{}, map[int64]bool{}
	for _, row := range rows {
		stored[row.ID], positions[row.Position] = row.Position, true
	}
	require.Equal(t, stored, r.seen)
	require.Len(t, positions, len(rows), "two rows share a position")
}

func TestALaterWriterCannotOvertakeOneThatHasNotCommitted(t *testing.T) {
	t.Parallel()
	db := open(t)
	r := newReader(db)
	var later errgroup.Group
	require.NoError(t, db.InTx(t.Context(), func(ctx context.Context) error {
		require.NoError(t, putWorkspace(ctx, db, "slow"))
		later.Go(func() error { return putWorkspace(t.Context(), db, "later") })
		require.Eventually(t, func() bool {
			var waiting bool
			err := db.Get(t.Context(), &waiting, `
				SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
			return err == nil && waiting
		}, 15*time.Second, 5*time.Millisecond)
		require.EqualValues(t, 1, r.next(t, 10).GetPosition())
		return nil
	}))
	require.NoError(t, later.Wait())
	r.next(t, 10)
	require.Equal(t, map[string]int64{"acme": 1, "slow": 2, "later": 3}, r.seen)
}

func TestPagesTakeBothTablesInOrderOfPosition(t *testing.T) {
	t.Parallel()
	db := open(t)
	require.NoError(t, addSubscriptions(t.Context(), db, 2, 8))
	require.NoError(t, putWorkspace(t.Context(), db, "acme"))
	require.NoError(t, addSubscriptions(t.Context(), db, 1, 8))

	r := newReader(db)
	require.True(t, r.next(t, 2).GetMore())
	require.Equal(t, map[string]int64{"wh_2": 2, "wh_3": 3}, r.seen)
	require.False(t, r.next(t, 2).GetMore(), "a full page that reaches the head is the last")
	require.Equal(t, map[string]int64{"wh_2": 2, "wh_3": 3, "acme": 4, "wh_5": 5}, r.seen)

	idle := &peerv1.ChangesResponse{Position: 5, LeaseMs: 50}
	require.True(t, proto.Equal(idle, r.next(t, 2)))
	require.True(t, proto.Equal(idle, newReader(db).next(t, 0)), "a limit of zero tells the newest position")
}

func TestAPageIsCutAtTenThousandRowsOrFourMebibytes(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ count, eventsBytes, onFirstPage int }{
		"many rows":            {10_010, 8, 9_999},
		"large rows":           {200, 32 << 10, 128},
		"rows beyond the size": {2, 5 << 20, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := open(t)
			require.NoError(t, addSubscriptions(t.Context(), db, tc.count, tc.eventsBytes))
			r := newReader(db)
			first := r.next(t, 1_000_000)
			require.True(t, first.GetMore())
			require.Len(t, first.GetSubscriptions(), tc.onFirstPage)
			require.False(t, r.next(t, 1_000_000).GetMore())
			require.Len(t, r.seen, 1+tc.count)
		})
	}
}

func TestDestinationsLeaveOutUnknownIDsAndTellTheHead(t *testing.T) {
	t.Parallel()
	db := open(t)
	require.NoError(t, addSubscriptions(t.Context(), db, 3, 8))
	server := feed.NewServer(db, new(profile.Catalog), nil)

	found, err := server.Destinations(t.Context(), &peerv1.DestinationsRequest{SubscriptionIds: []string{"wh_2", "wh_2", "wh_99"}})
	require.NoError(t, err)
	require.EqualValues(t, 4, found.GetPosition())
	require.Len(t, found.GetDestinations(), 1)
	require.Equal(t, "wh_2", found.GetDestinations()[0].GetSubscription().GetId())

	_, err = server.Destinations(t.Context(), &peerv1.DestinationsRequest{SubscriptionIds: make([]string, 1001)})
	require.ErrorContains(t, err, "at most 1000")
}

func BenchmarkLoadingAMillionSubscriptions(b *testing.B) {
	db := open(b)
	for range 50 {
		require.NoError(b, addSubscriptions(b.Context(), db, 20_000, 12))
	}
	server := feed.NewServer(db, new(profile.Catalog), nil)
	for b.Loop() {
		loaded := 0
		for page := (&peerv1.ChangesResponse{More: true}); page.GetMore(); {
			var err error
			page, err = server.Changes(b.Context(), &peerv1.ChangesRequest{Since: page.GetPosition(), Limit: 10_000})
			require.NoError(b, err)
			loaded += len(page.GetSubscriptions())
		}
		require.Equal(b, 1_000_000, loaded)
	}
}

func TestAChangeIsAcknowledgedOnlyAfterEveryEarlierLease(t *testing.T) {
	t.Parallel()
	db := open(t)
	var leaseEnd time.Time
	require.NoError(t, feed.Write(t.Context(), db, 1, func(context.Context, int64) error {
		asked := time.Now()
		page := newReader(db).next(t, 0)
		require.EqualValues(t, 1, page.GetPosition(), "the change is not committed yet")
		require.Positive(t, page.GetLeaseMs())
		leaseEnd = asked.Add(time.Duration(page.GetLeaseMs()) * time.Millisecond)
		return nil
	}))
	require.True(t, time.Now().After(leaseEnd))
}

func TestAReaderThatWaitsGetsTheNextChange(t *testing.T) {
	t.Parallel()
	db := open(t)
	server := newReader(db).server
	ctx, stop := context.WithCancel(t.Context())
	var group errgroup.Group
	group.Go(func() error { return server.Run(ctx) })
	group.Go(func() error {
		defer stop()
		for { // the listener's first connection also ends a wait
			if page, err := server.Changes(ctx, &peerv1.ChangesRequest{Since: 1, Wait: true}); err != nil || page.GetPosition() == 2 {
				return err
			}
		}
	})
	require.NoError(t, putWorkspace(t.Context(), db, "globex"))
	require.NoError(t, group.Wait())
}
