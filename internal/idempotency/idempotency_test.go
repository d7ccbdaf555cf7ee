package idempotency_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestMain(m *testing.M) { storetest.Main(m) }

type fixture struct {
	t       *testing.T
	db      *postgres.DB
	clock   storetest.Clock
	replies *idempotency.Replies
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	db, err := postgres.Open(storetest.PostgresURL(t), "service")
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	require.NoError(t, db.Migrate(t.Context(), idempotency.Migrations()))
	_, err = db.Exec(t.Context(), `CREATE TABLE effects (id serial)`)
	require.NoError(t, err)
	f := &fixture{t: t, db: db}
	f.replies = idempotency.New(db, nil, f.clock.Now, zap.NewNop())
	return f
}

// call is a request whose handler writes a row, and then returns failure.
type call struct {
	key, method, body string
	caller            auth.Caller
	failure           error
}

// try returns the id of the row that the reply names.
func (f *fixture) try(c call) (string, error) {
	ctx := metadata.NewIncomingContext(auth.WithCaller(f.t.Context(), c.caller), metadata.Pairs(auth.IdempotencyKeyHeader, c.key))
	info := &grpc.UnaryServerInfo{FullMethod: cmp.Or(c.method, postriderv1.WebhookService_CreateWebhook_FullMethodName)}
	reply, err := f.replies.Intercept(ctx, &postriderv1.CreateWebhookRequest{Url: c.body}, info, func(ctx context.Context, _ any) (any, error) {
		var created postriderv1.Webhook
		return &created, errors.Join(f.db.Get(ctx, &created.Id, `INSERT INTO effects DEFAULT VALUES RETURNING id`), c.failure)
	})
	if err != nil {
		return "", err
	}
	return reply.(interface{ GetId() string }).GetId(), nil
}

func (f *fixture) do(c call) string {
	id, err := f.try(c)
	assert.NoError(f.t, err)
	return id
}

func (f *fixture) count(table string) (n int) {
	assert.NoError(f.t, f.db.Get(f.t.Context(), &n, `SELECT count(*) FROM `+table))
	return n
}

func TestConcurrentDuplicatesHaveOneEffectAndOneAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var duplicates sync.WaitGroup
	for range 50 {
		duplicates.Go(func() { assert.Equal(t, "1", f.do(call{key: "a"})) })
	}
	duplicates.Wait()
	require.Equal(t, 1, f.count("effects"))
}

func TestAKeyIsBoundToItsRequestFor24HoursFromItsFirstUse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first := f.do(call{key: "a"})
	f.clock.Advance(24*time.Hour - 10*time.Minute)
	_, err := f.try(call{key: "a", body: "other"})
	refusal, ok := fault.From(err)
	require.True(t, ok)
	require.Equal(t, fault.IdempotencyConflict, refusal.Code)
	require.Equal(t, first, f.do(call{key: "a"}))

	f.clock.Advance(10 * time.Minute)
	second := f.do(call{key: "a", body: "other"})
	require.NotEqual(t, first, second)
	require.Equal(t, second, f.do(call{key: "a", body: "other"}))
}

func TestAFailureLeavesNoEffectAndDoesNotSpendTheKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	refused := errors.New("refused")
	_, err := f.try(call{key: "a", failure: refused})
	require.ErrorIs(t, err, refused)
	require.Zero(t, f.count("effects"))
	f.do(call{key: "a", body: "mended"})
	require.Equal(t, 1, f.count("effects"))
}

func TestKeysAreScopedToWorkspaceModeAndRouteAndCoverOnlyPosts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	patch := call{key: "a", method: postriderv1.WebhookService_UpdateWebhook_FullMethodName}
	publish := call{key: "a", method: postriderv1.PublishService_Publish_FullMethodName}
	for i, c := range []call{
		{key: "a"},
		{key: "b"},
		{key: "a", caller: auth.Caller{WorkspaceID: "acme"}},
		{key: "a", caller: auth.Caller{WorkspaceID: "acme", TestMode: true}},
		{key: "a", method: postriderv1.RotationService_PrepareRotation_FullMethodName},
		{}, {}, patch, patch, publish, publish,
	} {
		require.Equal(t, fmt.Sprint(i+1), f.do(c))
	}
}

func TestOnlyExpiredRepliesArePruned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.do(call{key: "old"})
	f.clock.Advance(12 * time.Hour)
	kept := f.do(call{key: "new"})
	f.clock.Advance(12 * time.Hour)

	stopped := make(chan error, 1)
	go func() { stopped <- f.replies.Run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })
	require.Eventually(t, func() bool { return f.count("idempotent_replies") == 1 }, 30*time.Second, 10*time.Millisecond)
	require.Equal(t, kept, f.do(call{key: "new"}))
}
