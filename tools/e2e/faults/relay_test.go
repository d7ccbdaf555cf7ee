//go:build linux && long

package faults

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const (
	relayFaults, relayWriters = 40, 8
	// pastRelayLock outlasts the lock that a frozen relay holds.
	pastRelayLock = 7 * time.Second
)

// Each writer has a subject, and commits an order together with its event. So the table of orders says what must arrive.
func TestTheRelayLosesAndDoublesNothingInARandomSequenceOfFaults(t *testing.T) {
	t.Parallel()
	stores, dir := fleet.StartStores(t), t.TempDir()
	f := fleet.Start(t, fleet.Options{Binary: fleet.CurrentBinary(t), Replicas: 1, PostgresURL: stores.Postgres.URL, RedisURL: stores.Redis.URL, Config: profiles})
	database, err := localstore.StartPostgres(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, database.Stop()) })
	pr := f.Attach(t, 0)
	ws, rx, outbox := pr.Workspace(rig.JSON{"profile": "retrying"}), pr.Receiver(), pr.Outbox(database.URL)
	ws.Subscribe(rx.URL, rig.JSON{"ordering": "subject"})
	outbox.Exec(`CREATE TABLE orders (subject text, n int)`)
	relays := []*rig.Process{outbox.Relay(), outbox.Relay()}

	var writers sync.WaitGroup
	writing, stop := context.WithCancel(t.Context())
	defer writers.Wait()
	defer stop()
	for i := range relayWriters {
		writers.Go(func() { writeOrders(writing, outbox.DB, ws.ID, fmt.Sprint("s", i)) })
	}
	luck := rand.New(rand.NewPCG(*seed, 2))
	for range relayFaults {
		time.Sleep(time.Duration(luck.Int64N(int64(meanGap))))
		switch victim, fault := luck.IntN(2), luck.IntN(10); fault {
		case 0:
			t.Log("the company's database restarted")
			require.NoError(t, database.Stop())
			database, err = localstore.StartPostgres(t.Context(), dir)
			require.NoError(t, err)
		case 1:
			t.Log("a relay frozen")
			relays[victim].Signal(syscall.SIGSTOP)
			time.Sleep(pastRelayLock)
			relays[victim].Signal(syscall.SIGCONT)
		case 2, 3:
			replica := f.Of([]string{stack.Gateway, stack.Matcher}[victim])[0]
			t.Log(replica.Service, "killed")
			require.NoError(t, replica.Kill())
			require.NoError(t, replica.Start())
		default:
			t.Log("a relay killed")
			relays[victim].Kill()
			relays[victim] = outbox.Relay()
		}
	}
	stop()
	writers.Wait()
	for _, relay := range relays {
		relay.Prints(`lag_seconds`)
	}
	outbox.AwaitRows(0, 0)

	committed, total := committedOrders(t, outbox.DB)
	ws.AwaitTotals(rig.JSON{"delivered": total})
	arrived := map[string][]int64{}
	for _, request := range rx.Requests() {
		subject := request.Get("data.subject").Str
		arrived[subject] = append(arrived[subject], request.Get("data.n").Int())
	}
	for subject, want := range committed {
		assert.True(t, slices.Equal(want, arrived[subject]), "%s: committed %v, arrived %v", subject, want, arrived[subject])
	}
	t.Logf("%d faults, %d committed rows", relayFaults, total)
}

// writeOrders keeps each transaction open for a moment, so that rows commit out of order, and rolls back one in five.
func writeOrders(ctx context.Context, db *sql.DB, workspaceID, subject string) {
	for n := 0; loop.Sleep(ctx, 10*time.Millisecond); n++ {
		tx, err := db.Begin()
		if err != nil {
			continue
		}
		_, err = tx.Exec(`WITH placed AS (INSERT INTO orders VALUES ($2, $3) RETURNING *)
			INSERT INTO postrider_outbox (workspace_id, type, subject, data) SELECT $1, 'order.paid', subject, to_json(placed) FROM placed`, workspaceID, subject, n)
		time.Sleep(rand.N(200 * time.Millisecond))
		if err == nil && n%5 != 0 {
			_ = tx.Commit() // the table of orders tells
		}
		_ = tx.Rollback()
	}
}

func committedOrders(t *testing.T, db *sql.DB) (bySubject map[string][]int64, total int) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), `SELECT subject, n FROM orders ORDER BY n`)
	require.NoError(t, err)
	defer rows.Close()
	for bySubject = map[string][]int64{}; rows.Next(); total++ {
		var (
			subject string
			n       int64
		)
		require.NoError(t, rows.Scan(&subject, &n))
		bySubject[subject] = append(bySubject[subject], n)
	}
	require.NoError(t, rows.Err())
	require.Len(t, bySubject, relayWriters)
	return bySubject, total
}
