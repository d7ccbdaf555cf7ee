package operations_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"

	"github.com/postrider-dev/postrider/internal/service"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// subscribeInTurn subscribes, and asks again only if it was refused after the gate's longest wait.
// A slow call makes its workspace rest, so the last of many calls may wait that long.
func subscribeInTurn(ws *rig.Workspace, url string) rig.Answer {
	const maxWait = 9 * time.Second
	for {
		asked := time.Now()
		answer := ws.TrySubscribe(url)
		if gjson.Get(answer.Body, "reason").Str != "request_work" || time.Since(asked) < maxWait {
			return answer
		}
	}
}

func TestAFullBurstOfOrdinaryChangesSucceeds(t *testing.T) { //nolint:paralleltest // it needs the machine
	pr := rig.Private(t, rig.Settings{})
	ws, rx := pr.Workspace(), pr.Receiver()
	hook := ws.Subscribe(rx.URL)
	for _, answer := range rig.Together(495, func(i int) rig.Answer {
		switch i % 3 {
		case 0:
			return ws.TrySubscribe(rx.URL)
		case 1:
			return ws.Patch(hook.Path, rig.JSON{"description": fmt.Sprint(i)})
		default:
			return ws.Get(hook.Path)
		}
	}) {
		require.Less(t, answer.Status, http.StatusMultipleChoices, answer.String())
	}
}

func TestWritersThatQueueInPostgresLeaveConnectionsForOthers(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	busy, other, rx := pr.Workspace(), pr.Workspace(), pr.Receiver()
	db := openDatabase(t, pr, stack.Subscriptions)
	blocker, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	defer blocker.Rollback()
	_, err = blocker.ExecContext(t.Context(), `SELECT FROM subscriptions.feed_head FOR UPDATE`)
	require.NoError(t, err)
	blocked := func() (n int) {
		require.NoError(t, db.QueryRowContext(t.Context(),
			`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%feed_head%'`).Scan(&n))
		return n
	}

	answers := make(chan []rig.Answer)
	go func() { answers <- rig.Together(40, func(int) rig.Answer { return subscribeInTurn(busy, rx.URL) }) }()
	rig.Await(t, func() error {
		if blocked() == 0 {
			return assert.AnError
		}
		return nil
	})
	other.Get("/v1/webhooks").Expect(http.StatusOK)
	pr.Operator.Get("/v1/admin/workspaces").Expect(http.StatusOK)
	assert.Equal(t, 1, blocked())

	require.NoError(t, blocker.Rollback())
	for _, answer := range <-answers {
		answer.Expect(http.StatusCreated)
	}
}

func TestManyHeavyListsAtOnceAreRefusedByNameAndShownToTheOperator(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	heavy, other, rx := pr.Workspace(), pr.Workspace(), pr.Receiver()
	var types []string
	for i := range 1000 {
		types = append(types, fmt.Sprintf("a.rather.long.event.type%d", i))
	}
	for range 30 {
		pr.Operator.With("Postrider-Workspace", heavy.ID).Post("/v1/webhooks", rig.JSON{"url": rx.URL, "events": types}).Expect(http.StatusCreated)
	}

	statuses := map[int]int{}
	for _, answer := range rig.Together(201, func(i int) rig.Answer {
		if i == 200 {
			return other.Get("/api/v1/webhooks")
		}
		answer := heavy.Get("/api/v1/webhooks")
		if answer.Status == http.StatusTooManyRequests {
			assert.Equal(t, "request_work", gjson.Get(answer.Body, "reason").Str)
			assert.NotEmpty(t, answer.Header.Get("Retry-After"))
		}
		return answer
	}) {
		statuses[answer.Status]++
	}
	assert.Len(t, statuses, 2, statuses)
	assert.Greater(t, statuses[http.StatusOK], 2)
	assert.Greater(t, statuses[http.StatusTooManyRequests], 100)
	pr.Operator.Await("/v1/admin/limits", rig.JSON{"holds.#": 1, "holds.0.workspace_id": heavy.ID, "holds.0.limit": "request_work"})
	heavy.Get("/api/v1/webhooks").Expect(http.StatusOK)
}

func TestAKeysOldestSessionEndsToMakeRoom(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws, db := pr.Workspace(), openDatabase(t, pr, stack.Subscriptions)
	conn, err := service.Dial(pr.Stack().Addrs.Subscriptions, grpc.WithPerRPCCredentials(service.Bearer(ws.Key())))
	require.NoError(t, err)
	defer conn.Close()
	open := func() rig.Client {
		session, err := postriderv1.NewSessionServiceClient(conn).OpenSession(t.Context(), &postriderv1.OpenSessionRequest{})
		require.NoError(t, err)
		return ws.WithKey(session.GetToken())
	}
	oldest, second := open(), open()
	_, err = db.ExecContext(t.Context(), `
		INSERT INTO subscriptions.sessions (hash, is_link, expires_at, actor, workspace_id, key_id)
		SELECT int4send(n), false, expires_at + interval '1 hour', actor, workspace_id, key_id
		FROM (SELECT * FROM subscriptions.sessions LIMIT 1) one, generate_series(1, 998) n`)
	require.NoError(t, err)

	open().Get("/v1/webhooks").Expect(http.StatusOK)
	second.Get("/v1/webhooks").Expect(http.StatusOK)
	oldest.Get("/v1/webhooks").Problem(http.StatusUnauthorized, "unauthenticated")
}
