package matcher_test

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zaptest"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/internal/storetest"
	matcher "github.com/postrider-dev/postrider/matcher-svc"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	serviceToken = "service-token"
	publisherKey = "publisher-key"
	viewerKey    = "viewer-key"
	workspaceKey = "workspace-key"
	readerKey    = "reader-key"
	watcherKey   = "watcher-key"
	testModeKey  = "test-mode-key"
	retention    = 7 * 24 * time.Hour
)

func TestMain(m *testing.M) { storetest.Main(m) }

// fakeSubscriptions stands in for subscriptions-svc. Its feed gives one change a page, to exercise paging.
type fakeSubscriptions struct {
	peerv1.UnimplementedFeedServiceServer
	peerv1.UnimplementedIdentityServiceServer

	mu      sync.Mutex
	changes []*peerv1.ChangesResponse
	down    bool
}

func (f *fakeSubscriptions) Identify(_ context.Context, req *peerv1.IdentifyRequest) (*peerv1.IdentifyResponse, error) {
	switch {
	case bytes.Equal(req.GetKeyHash(), auth.HashKey(publisherKey)):
		return &peerv1.IdentifyResponse{Role: postriderv1.Role_ROLE_PUBLISHER}, nil
	case bytes.Equal(req.GetKeyHash(), auth.HashKey(viewerKey)):
		return &peerv1.IdentifyResponse{Role: postriderv1.Role_ROLE_VIEWER}, nil
	case bytes.Equal(req.GetKeyHash(), auth.HashKey(workspaceKey)):
		return &peerv1.IdentifyResponse{Role: postriderv1.Role_ROLE_WORKSPACE, WorkspaceId: "acme"}, nil
	case bytes.Equal(req.GetKeyHash(), auth.HashKey(watcherKey)):
		return &peerv1.IdentifyResponse{Role: postriderv1.Role_ROLE_WORKSPACE, WorkspaceId: "acme", Scopes: []string{"watchlists:write"}}, nil
	case bytes.Equal(req.GetKeyHash(), auth.HashKey(readerKey)), bytes.Equal(req.GetKeyHash(), auth.HashKey(testModeKey)):
		return &peerv1.IdentifyResponse{
			Role: postriderv1.Role_ROLE_WORKSPACE, WorkspaceId: "acme", Scopes: []string{"webhooks:read"},
			TestMode: bytes.Equal(req.GetKeyHash(), auth.HashKey(testModeKey)),
		}, nil
	}
	return &peerv1.IdentifyResponse{}, nil
}

func (f *fakeSubscriptions) Changes(_ context.Context, req *peerv1.ChangesRequest) (*peerv1.ChangesResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.down {
		return nil, status.Error(codes.Unavailable, "down")
	}
	since, newest := req.GetSince(), int64(len(f.changes))
	if since == newest {
		return &peerv1.ChangesResponse{Position: newest}, nil
	}
	page := proto.CloneOf(f.changes[since])
	page.Position, page.More = since+1, since+1 < newest
	return page, nil
}

func (f *fakeSubscriptions) Destinations(_ context.Context, req *peerv1.DestinationsRequest) (*peerv1.DestinationsResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	workspaces, subscriptions := map[string]*peerv1.Workspace{}, map[string]*peerv1.Subscription{}
	for _, change := range f.changes {
		for _, row := range change.GetWorkspaces() {
			workspaces[row.GetId()] = row
		}
		for _, row := range change.GetSubscriptions() {
			subscriptions[row.GetId()] = row
		}
	}
	reply := &peerv1.DestinationsResponse{Position: int64(len(f.changes))}
	for _, id := range req.GetSubscriptionIds() {
		if row, known := subscriptions[id]; known {
			reply.Destinations = append(reply.Destinations, &peerv1.Destination{Subscription: row, Workspace: workspaces[row.GetWorkspaceId()]})
		}
	}
	return reply, nil
}

func (f *fakeSubscriptions) setDown(down bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.down = down
}

func (f *fakeSubscriptions) change(change *peerv1.ChangesResponse) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changes = append(f.changes, change)
}

func (f *fakeSubscriptions) putWorkspace(workspace *peerv1.Workspace) {
	f.change(&peerv1.ChangesResponse{Workspaces: []*peerv1.Workspace{workspace}})
}

func (f *fakeSubscriptions) put(subscriptions ...*peerv1.Subscription) {
	f.change(&peerv1.ChangesResponse{Subscriptions: subscriptions})
}

// fixture is one matcher, with the workspaces "acme" and "globex" and no subscriptions.
type fixture struct {
	t      testing.TB
	config matcher.Config
	feed   *fakeSubscriptions
	clock  storetest.Clock
	db     *postgres.DB

	// stop ends the replica that was started last, and waits for it.
	stop func()

	address string
	client  postriderv1.PublishServiceClient
	events  peerv1.EventServiceClient
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, feed: &fakeSubscriptions{}}
	f.feed.putWorkspace(&peerv1.Workspace{Id: "acme"})
	f.feed.putWorkspace(&peerv1.Workspace{Id: "globex"})

	listener, peer := f.listen(), grpc.NewServer()
	peerv1.RegisterFeedServiceServer(peer, f.feed)
	peerv1.RegisterIdentityServiceServer(peer, f.feed)
	f.background(func() error { return peer.Serve(listener) })
	t.Cleanup(peer.Stop)

	f.config = matcher.Config{
		Config:            service.Config{PostgresURL: storetest.PostgresURL(t), ServiceToken: serviceToken},
		SubscriptionsAddr: listener.Addr().String(),
		Retention:         retention,
	}
	var err error
	f.db, err = postgres.Open(f.config.PostgresURL, "matcher")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.db.Close()) })

	f.address = f.startReplica()
	f.client = postriderv1.NewPublishServiceClient(f.dial(f.address, publisherKey))
	f.events = peerv1.NewEventServiceClient(f.dial(f.address, serviceToken))
	return f
}

func (f *fixture) listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	return listener
}

func (f *fixture) background(run func() error) {
	var group errgroup.Group
	group.Go(run)
	f.t.Cleanup(func() { require.NoError(f.t, group.Wait()) })
}

func (f *fixture) startReplica() (address string) {
	env := service.Env{Log: zaptest.NewLogger(f.t), Now: f.clock.Now, Listener: f.listen()}
	ctx, cancel := context.WithCancel(f.t.Context())
	stopped := make(chan struct{})
	f.stop = func() {
		cancel()
		<-stopped
	}
	f.background(func() error {
		defer close(stopped)
		return matcher.Run(ctx, f.config, env)
	})
	address = env.Listener.Addr().String()
	require.Eventually(f.t, func() bool { return service.ProbeGRPC(f.t.Context(), address, service.TLS{}) == nil }, time.Minute, 10*time.Millisecond)
	return address
}

func (f *fixture) dial(address, key string) *grpc.ClientConn {
	conn, err := service.Dial(address, grpc.WithPerRPCCredentials(service.Bearer(key)))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, conn.Close()) })
	return conn
}

func (f *fixture) publish(req *postriderv1.PublishRequest) *postriderv1.PublishResponse {
	f.t.Helper()
	result, err := f.client.Publish(f.t.Context(), req)
	require.NoError(f.t, err)
	return result
}

func (f *fixture) publishBatch(events ...*postriderv1.PublishRequest) ([]*postriderv1.PublishResponse, error) {
	reply, err := f.client.PublishBatch(f.t.Context(), &postriderv1.PublishBatchRequest{Events: events})
	return reply.GetResults(), err
}

func (f *fixture) count(table string) (rows int) {
	f.t.Helper()
	require.NoError(f.t, f.db.Get(f.t.Context(), &rows, "SELECT count(*) FROM "+table))
	return rows
}

// take reads the ordinary matches once, as the dispatcher does.
func (f *fixture) take() []*peerv1.MatchedEvent { return f.takeFrom(outbox.Matches) }

func (f *fixture) takeFrom(topic outbox.Topic) (events []*peerv1.MatchedEvent) {
	f.t.Helper()
	client := peerv1.NewOutboxServiceClient(f.dial(f.address, serviceToken))
	taken, err := client.Take(f.t.Context(), &peerv1.TakeRequest{Topic: string(topic)})
	require.NoError(f.t, err)
	for _, row := range taken.GetRows() {
		var batch peerv1.MatchBatch
		require.NoError(f.t, proto.Unmarshal(row.GetPayload(), &batch))
		events = append(events, batch.GetEvents()...)
	}
	return events
}

// outboxRow is a row of matches. An ordinary one has no lane.
type outboxRow struct {
	*peerv1.MatchBatch
	lane string
}

// written returns every row of matches in the outbox, oldest first. A keyed row has no data.
func (f *fixture) written() (rows []outboxRow) {
	f.t.Helper()
	var stored []struct {
		Lane     string
		Payload  []byte
		FirstKey int64 `db:"first_key"`
	}
	require.NoError(f.t, f.db.Select(f.t.Context(), &stored, `SELECT lane, payload, coalesce(first_key, 0) AS first_key FROM outbox WHERE topic IN ($1, $2) ORDER BY id`, outbox.Matches, outbox.BulkMatches))
	for _, row := range stored {
		batch := &peerv1.MatchBatch{}
		require.NoError(f.t, proto.Unmarshal(row.Payload, batch))
		for _, event := range batch.GetEvents() {
			event.Key += row.FirstKey
			for _, match := range event.GetMatches() {
				match.Key += row.FirstKey
			}
		}
		rows = append(rows, outboxRow{batch, row.Lane})
	}
	return rows
}

// awaitSQL waits until a query gives true.
func (f *fixture) awaitSQL(query string, args ...any) {
	f.t.Helper()
	require.Eventually(f.t, func() (holds bool) {
		return f.db.Get(f.t.Context(), &holds, query, args...) == nil && holds
	}, time.Minute, 10*time.Millisecond, query)
}

func subscription(id, workspaceID string, events ...string) *peerv1.Subscription {
	return &peerv1.Subscription{Id: id, WorkspaceId: workspaceID, Events: events, Enabled: true, Generation: 7}
}

// order returns an event for a workspace, or a broadcast if that is empty. An empty id is left out.
func order(workspaceID, id string) *postriderv1.PublishRequest {
	req := &postriderv1.PublishRequest{Type: "order.paid", Data: []byte(`{"n":1}`), Broadcast: workspaceID == ""}
	if workspaceID != "" {
		req.WorkspaceId = &workspaceID
	}
	if id != "" {
		req.Id = &id
	}
	return req
}

func requireRefusal(t testing.TB, err error, code fault.Code, detail string) {
	t.Helper()
	refusal, ok := fault.From(err)
	require.True(t, ok, "not a refusal: %v", err)
	require.Equal(t, code, refusal.Code, refusal.Detail)
	require.Contains(t, refusal.Detail, detail)
}
