package relay_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// holdFirstAnswer lets Postrider accept the next batch, and keeps its answer from the relay until release is called.
func (c *company) holdFirstAnswer() (accepted <-chan struct{}, release func()) {
	passed, released := make(chan struct{}), make(chan struct{})
	var taken atomic.Bool
	c.interceptWith(func(w http.ResponseWriter, _ []byte, pass func(http.ResponseWriter)) {
		if taken.Swap(true) {
			pass(w)
			return
		}
		answer := httptest.NewRecorder()
		pass(answer)
		close(passed)
		select {
		case <-released:
		case <-c.t.Context().Done():
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
	return passed, sync.OnceFunc(func() { close(released) })
}

func (c *company) awaitPublished(count int) {
	c.t.Helper()
	rig.Await(c.t, func() error {
		if accepted, _, _ := c.seen(); len(accepted) < count {
			return fmt.Errorf("%d of %d events were accepted", len(accepted), count)
		}
		return nil
	})
}

func TestAKillBetweenPublishingAndRemovingDoublesNothing(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.ws.Subscribe(c.pr.Receiver().URL)
	c.Exec(insertMany, c.ws.ID, 1, 20)
	accepted, _ := c.holdFirstAnswer()
	first := c.Relay()
	c.awaitPublished(20)
	<-accepted
	first.Kill()
	c.AwaitRows(20, 0)

	c.Exec(insertMany, c.ws.ID, 21, 30)
	c.Relay()
	c.AwaitRows(0, 0)
	c.checkEachOnceAndInOrder(30)
	_, duplicates, _ := c.seen()
	assert.Equal(t, 20, duplicates)
	c.ws.AwaitTotals(rig.JSON{"delivered": 30})
}

func TestAFrozenRelayIsTakenOver(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.Exec(insertMany, c.ws.ID, 1, 20)
	_, release := c.holdFirstAnswer()
	frozen := c.Relay()
	c.awaitPublished(20)
	frozen.Signal(syscall.SIGSTOP)
	release()

	second := c.Relay()
	c.Exec(insertMany, c.ws.ID, 21, 40)
	c.AwaitRows(0, 0)
	second.Kill()
	frozen.Signal(syscall.SIGCONT)
	c.Exec(insertMany, c.ws.ID, 41, 60)
	c.AwaitRows(0, 0)
	c.checkEachOnceAndInOrder(60)
}

func TestTwoRelaysKeepEachSubjectsOrderThroughABacklog(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.Exec(insertMany, c.ws.ID, 1, 4100)
	c.Relay()
	c.Relay()
	for n := 4101; n <= 4150; n++ {
		c.Exec(insertMany, c.ws.ID, n, n)
	}
	c.AwaitRows(0, 0)
	c.checkEachOnceAndInOrder(4150)
}

func TestA429HoldsOnlyThatWorkspacesRows(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Variables: map[string]string{"POSTRIDER_MAX_BACKLOG": "1000"}})
	c := newCompanyOn(t, pr.Rig, rig.PostgresURL(t))
	calm, hook := pr.Workspace(), c.ws.Subscribe(pr.Receiver().URL)
	pr.Restart(stack.Dispatcher, func() {
		c.ws.PublishMany(1000)
		rig.Await(t, func() error {
			if answer := c.ws.TryPublish(`{}`); answer.Status != http.StatusTooManyRequests {
				return errors.New(answer.String())
			}
			return nil
		})
		c.Exec(insertMany, c.ws.ID, 1, 2100)
		c.Exec(insertOne, calm.ID, `{"calm":1}`)
		c.Relay().Prints(`held after a 429.*` + c.ws.ID)
		c.AwaitRows(2100, 0)
		c.Exec(insertOne, calm.ID, `{"calm":2}`)
		c.AwaitRows(2100, 0)
		assert.Equal(t, []string{`{"calm":1}`, `{"calm":2}`}, c.published())
		c.ws.Patch(hook.Path, rig.JSON{"events": []string{"other"}}).Expect(http.StatusOK) // it spares the test the deliveries
	})
	c.AwaitRows(0, 0)
	c.checkEachOnceAndInOrder(2100)
}

func TestRowsThatWereReadAheadDoNotOvertakeHeldOnes(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	var refused atomic.Bool
	c.interceptWith(func(w http.ResponseWriter, body []byte, pass func(http.ResponseWriter)) {
		if bytes.Contains(body, []byte(`"s1"`)) && !refused.Swap(true) {
			w.WriteHeader(http.StatusTooManyRequests)
			_, _ = io.WriteString(w, `{"code": "rate_limited", "detail": "events[0].workspace_id: has a backlog"}`)
		} else {
			pass(w)
		}
	})
	c.Exec(insertMany, c.ws.ID, 1, 2050)
	c.Relay()
	c.AwaitRows(0, 0)
	c.checkEachOnceAndInOrder(2050)
}

func TestAFailureThatIsNoRowsFaultSetsNothingAside(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	answers := []struct {
		status int
		body   string
	}{
		{http.StatusServiceUnavailable, `{"code": "unavailable", "detail": "try again"}`},
		{http.StatusInternalServerError, `{"code": "internal", "detail": "events[0]: broken"}`},
		{http.StatusForbidden, `{"code": "scope_missing", "detail": "this key may not publish"}`},
		{http.StatusNotFound, `{"code": "not_found", "detail": "there is no route"}`},
		{http.StatusBadRequest, `<html>events[0]</html>`},
		{http.StatusRequestEntityTooLarge, ``},
		{http.StatusTooManyRequests, ``},
		{http.StatusOK, `{"ok": true}`},
		{}, // the connection is dropped
	}
	var next atomic.Int64
	c.interceptWith(func(w http.ResponseWriter, _ []byte, pass func(http.ResponseWriter)) {
		switch i := int(next.Add(1)) - 1; {
		case i >= len(answers):
			pass(w)
		case answers[i].status == 0:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(answers[i].status)
			_, _ = io.WriteString(w, answers[i].body)
		}
	})
	c.Exec(insertMany, c.ws.ID, 1, 3)
	c.Relay()
	c.AwaitRows(0, 0)
	c.checkEachOnceAndInOrder(3)
}

func TestARelayGoesOnAfterItsDatabaseRestarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, err := localstore.StartPostgres(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	c := newCompanyOn(t, rig.Shared(t), server.URL)
	c.Exec(insertMany, c.ws.ID, 1, 10)
	_, release := c.holdFirstAnswer()
	relay := c.Relay()
	c.awaitPublished(10)
	require.NoError(t, server.Stop())
	release()
	relay.Prints(`failed and will be retried`)

	server, err = localstore.StartPostgres(t.Context(), dir)
	require.NoError(t, err)
	c.AwaitRows(0, 0)
	c.Exec(insertMany, c.ws.ID, 11, 20)
	c.AwaitRows(0, 0)
	c.checkEachOnceAndInOrder(20)
}

func TestARelayLeavesAPoolersSessionsAsItFoundThem(t *testing.T) {
	t.Parallel()
	direct := rig.PostgresURL(t)
	pooler, err := localstore.StartPgBouncer(t.Context(), t.TempDir(), direct, "pool_mode = transaction", "default_pool_size = 3")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, pooler.Stop()) })
	c := newCompanyOn(t, rig.Shared(t), direct)
	c.Exec(insertMany, c.ws.ID, 1, 10)
	c.Relay("POSTRIDER_RELAY_POSTGRES_URL=" + pooler.URL)
	c.AwaitRows(0, 0)
	c.checkEachOnceAndInOrder(10)

	application := c.pr.Outbox(pooler.URL)
	var changed string
	require.NoError(t, application.DB.QueryRowContext(t.Context(), `SELECT coalesce(string_agg(name, ' '), '') FROM pg_settings
		WHERE setting <> reset_val AND source = 'session' AND name <> 'application_name'`).Scan(&changed))
	assert.Empty(t, changed)
}
