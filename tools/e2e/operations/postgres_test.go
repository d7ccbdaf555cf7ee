package operations_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func stopWithTest(t *testing.T) func(*localstore.Server, error) *localstore.Server {
	return func(server *localstore.Server, err error) *localstore.Server {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, server.Stop()) })
		return server
	}
}

func awaitReadiness(t *testing.T, pr *rig.PrivateRig, status int, cause string) {
	t.Helper()
	rig.Await(t, func() error {
		if answer := pr.Operator.Get("/readyz"); answer.Status != status || !strings.Contains(answer.Body, cause) {
			return fmt.Errorf("%s", answer)
		}
		return nil
	})
}

func TestTheDocumentedRoleWorksThroughPgBouncerWhateverItsDefaults(t *testing.T) {
	t.Parallel()
	adminURL := rig.PostgresURL(t)
	admin, err := sql.Open("postgres", adminURL)
	require.NoError(t, err)
	defer admin.Close()
	manual, err := os.ReadFile("../../../docs/postgres.md")
	require.NoError(t, err)
	role := strings.ReplaceAll(rig.Unique("role"), "-", "_")
	documented := regexp.MustCompile("(?s)```sql\n(CREATE ROLE.*?)```").FindSubmatch(manual)
	require.NotNil(t, documented)
	_, err = admin.Exec(strings.ReplaceAll(string(documented[1])+`
		ALTER ROLE postrider SET default_transaction_isolation = 'repeatable read';
		ALTER ROLE postrider SET search_path = public;
		GRANT CREATE ON SCHEMA public TO postrider`, "postrider", role))
	require.NoError(t, err)
	as, err := url.Parse(adminURL)
	require.NoError(t, err)
	as.User = url.UserPassword(role, "change-me")
	pooler := stopWithTest(t)(localstore.StartPgBouncer(t.Context(), t.TempDir(), as.String(), "default_pool_size = 100"))

	pr := rig.Private(t, rig.Settings{PostgresURL: pooler.URL, Variables: map[string]string{"POSTRIDER_METRICS_LISTEN": stack.AnyPort}})
	ws, rx := pr.Workspace(), pr.Receiver()
	for _, answer := range rig.Together(40, func(i int) rig.Answer { return subscribeInTurn(ws, fmt.Sprint(rx.URL, "/", i)) }) {
		answer.Expect(http.StatusCreated)
	}
	ws.Publish(`{}`)
	ws.AwaitTotals(rig.JSON{"delivered": 40})
	var strays int
	require.NoError(t, admin.QueryRow(`SELECT count(*) FROM pg_tables WHERE schemaname = 'public'`).Scan(&strays))
	assert.Zero(t, strays)

	// A suspended pooler is a silent server.
	require.NoError(t, syscall.Kill(pooler.PID(), syscall.SIGSTOP))
	resume := func() { assert.NoError(t, syscall.Kill(pooler.PID(), syscall.SIGCONT)) }
	defer resume()
	began := time.Now()
	assert.NotContains(t, scrape(t, pr), "postrider_outbox_lag_seconds{")
	t.Log("a scrape took", time.Since(began))
	assert.Less(t, time.Since(began), 9*time.Second, "three services' waits of three seconds have added up")
	awaitReadiness(t, pr, http.StatusServiceUnavailable, "the database is not answering")
	resume()
	awaitReadiness(t, pr, http.StatusOK, `"ok"`)
}

func TestAStartWaitsForAPrimaryAndAMissingStandbyRefusesEvents(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	first := stopWithTest(t)(localstore.StartPostgres(ctx, dir))
	second := stopWithTest(t)(localstore.StartStandby(ctx, t.TempDir(), first))
	require.NoError(t, first.Stop())
	first = stopWithTest(t)(localstore.StartStandby(ctx, dir, second))
	other, err := url.Parse(second.URL)
	require.NoError(t, err)

	var promoting sync.WaitGroup
	defer promoting.Wait()
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	promoting.Go(func() {
		standby, err := sql.Open("postgres", second.URL)
		if !assert.NoError(t, err) {
			return
		}
		defer standby.Close()
		for tried := false; !tried && loop.Sleep(waiting, 50*time.Millisecond); {
			assert.NoError(t, standby.QueryRow(`SELECT sessions > 8 FROM pg_stat_database WHERE datname = current_database()`).Scan(&tried))
		}
		assert.NoError(t, second.Promote(ctx))
	})
	pr := rig.Private(t, rig.Settings{PostgresURL: strings.Replace(first.URL, "/postgres?", ","+other.Host+"/postgres?", 1)})
	require.NoError(t, second.MakeSynchronous(ctx))
	ws, rx := pr.Workspace(), pr.Receiver()
	ws.Subscribe(rx.URL)
	ws.AwaitDelivery(ws.Publish(`{}`), "delivered")

	require.NoError(t, first.Stop())
	awaitReadiness(t, pr, http.StatusServiceUnavailable, "commits are waiting for a synchronous standby")
	ws.TryPublish(`{}`).Expect(http.StatusServiceUnavailable)

	require.NoError(t, second.Configure(ctx, "synchronous_standby_names", ""))
	awaitReadiness(t, pr, http.StatusOK, `"ok"`)
	rig.Await(t, func() error {
		if answer := ws.TryPublish(`{}`); answer.Status != http.StatusAccepted {
			return fmt.Errorf("%s", answer)
		}
		return nil
	})
	rx.Await(2)
}
