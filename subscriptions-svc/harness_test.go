package subscriptions_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/internal/share"
	"github.com/postrider-dev/postrider/internal/storetest"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/schema"
)

const (
	operatorKey  = "the-operator-key"
	serviceToken = "the-service-token"
	publicURL    = "https://hooks.example/in"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// resolver stands in for DNS. The service only checks addresses, and never dials one.
type resolver func(host string) string

func (r resolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	addr, err := netip.ParseAddr(r(host))
	return []netip.Addr{addr}, err
}

func knownHosts(host string) string {
	return map[string]string{"hooks.example": "93.184.216.34", "intranet.example": "10.0.0.7"}[host]
}

func newConfig(t *testing.T) subscriptions.Config {
	t.Helper()
	cfg, err := service.ParseSettings[subscriptions.Config](map[string]string{
		"POSTRIDER_POSTGRES_URL":    storetest.PostgresURL(t),
		"POSTRIDER_SERVICE_TOKEN":   serviceToken,
		"POSTRIDER_OPERATOR_KEY":    operatorKey,
		"POSTRIDER_ENCRYPTION_KEYS": keyring.NewKey(),
	})
	require.NoError(t, err)
	cfg.Resolver = resolver(knownHosts)
	return cfg
}

func newEnv(t *testing.T, clock *storetest.Clock) service.Env {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return service.Env{Log: zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)), Now: clock.Now, Listener: listener}
}

// replica is a running service, with a client for each of its APIs.
type replica struct {
	postriderv1.WorkspaceServiceClient
	postriderv1.KeyServiceClient
	postriderv1.WebhookServiceClient
	postriderv1.RotationServiceClient
	postriderv1.EventTypeServiceClient
	postriderv1.SavedSearchServiceClient
	postriderv1.ImportServiceClient
	postriderv1.EndpointServiceClient
	postriderv1.ParcelServiceClient
	peerv1.RosterServiceClient
	peerv1.CareServiceClient
	peerv1.FeedServiceClient
	peerv1.IdentityServiceClient
	peerv1.OutboxServiceClient

	t     *testing.T
	cfg   subscriptions.Config
	clock *storetest.Clock
	db    *postgres.DB
}

func start(t *testing.T) *replica { return startWith(t, newConfig(t)) }

func startWith(t *testing.T, cfg subscriptions.Config) *replica {
	t.Helper()
	clock := new(storetest.Clock)
	env := newEnv(t, clock)
	stopped := make(chan error, 1)
	go func() { stopped <- subscriptions.Run(t.Context(), cfg, env) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })

	address := env.Listener.Addr().String()
	require.NoError(t, service.ProbeGRPC(t.Context(), address, service.TLS{}))
	conn, err := service.Dial(address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	db, err := postgres.Open(cfg.PostgresURL, schema.Name)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })

	return &replica{
		WorkspaceServiceClient:   postriderv1.NewWorkspaceServiceClient(conn),
		KeyServiceClient:         postriderv1.NewKeyServiceClient(conn),
		WebhookServiceClient:     postriderv1.NewWebhookServiceClient(conn),
		RotationServiceClient:    postriderv1.NewRotationServiceClient(conn),
		EventTypeServiceClient:   postriderv1.NewEventTypeServiceClient(conn),
		SavedSearchServiceClient: postriderv1.NewSavedSearchServiceClient(conn),
		ImportServiceClient:      postriderv1.NewImportServiceClient(conn),
		EndpointServiceClient:    postriderv1.NewEndpointServiceClient(conn),
		ParcelServiceClient:      postriderv1.NewParcelServiceClient(conn),
		RosterServiceClient:      peerv1.NewRosterServiceClient(conn),
		CareServiceClient:        peerv1.NewCareServiceClient(conn),
		FeedServiceClient:        peerv1.NewFeedServiceClient(conn),
		IdentityServiceClient:    peerv1.NewIdentityServiceClient(conn),
		OutboxServiceClient:      peerv1.NewOutboxServiceClient(conn),
		t:                        t, cfg: cfg, clock: clock, db: db,
	}
}

func (r *replica) as(key string) context.Context {
	return metadata.AppendToOutgoingContext(r.t.Context(), auth.AuthorizationHeader, "Bearer "+key)
}

func (r *replica) operator() context.Context { return r.as(operatorKey) }

func (r *replica) operatorIn(workspaceID string) context.Context {
	return metadata.AppendToOutgoingContext(r.operator(), auth.WorkspaceHeader, workspaceID)
}

func (r *replica) peer() context.Context { return r.as(serviceToken) }

// workspace creates one from a request in text form, and returns the context of a live key for it.
func (r *replica) workspace(id, fields string) context.Context {
	r.t.Helper()
	_, err := r.CreateWorkspace(r.operator(), parse[postriderv1.CreateWorkspaceRequest](r.t, fmt.Sprintf("id: %q name: %[1]q %s", id, fields)))
	require.NoError(r.t, err)
	return r.as(r.key(id, "").GetKey())
}

func (r *replica) key(workspaceID, fields string) *postriderv1.Key {
	r.t.Helper()
	key, err := r.CreateWorkspaceKey(r.operator(), parse[postriderv1.CreateWorkspaceKeyRequest](r.t, fmt.Sprintf("workspace_id: %q %s", workspaceID, fields)))
	require.NoError(r.t, err)
	return key
}

func (r *replica) subscribe(ctx context.Context) (*postriderv1.Webhook, error) {
	return r.CreateWebhook(ctx, &postriderv1.CreateWebhookRequest{Url: publicURL, Events: []string{"*"}})
}

// subscribeInTurn asks again while the gate refuses the call unrun, as it may part of a burst on a slow machine.
func (r *replica) subscribeInTurn(ctx context.Context) (*postriderv1.Webhook, error) {
	for {
		webhook, err := r.subscribe(ctx)
		if refusal, ok := fault.From(err); !ok || refusal.Reason != fault.Reason(share.RequestWork) {
			return webhook, err
		}
	}
}

func (r *replica) webhook(ctx context.Context, fields string) *postriderv1.Webhook {
	r.t.Helper()
	webhook, err := r.CreateWebhook(ctx, parse[postriderv1.CreateWebhookRequest](r.t, fmt.Sprintf(`url: %q events: "*" %s`, publicURL, fields)))
	require.NoError(r.t, err)
	return webhook
}

func (r *replica) exec(query string, args ...any) {
	r.t.Helper()
	_, err := r.db.Exec(r.t.Context(), query, args...)
	require.NoError(r.t, err)
}

// parse reads a message in protobuf's text form.
func parse[T any, M interface {
	*T
	proto.Message
}](t *testing.T, text string) M {
	t.Helper()
	message := M(new(T))
	require.NoError(t, prototext.Unmarshal([]byte(text), message))
	return message
}

func requireSame(t *testing.T, want, got proto.Message) {
	t.Helper()
	require.True(t, proto.Equal(want, got), "want %v\ngot  %v", want, got)
}

func requireRefusal(t *testing.T, err error, code fault.Code, detail string) {
	t.Helper()
	refusal, ok := fault.From(err)
	require.True(t, ok, "want %s, got %v", code, err)
	require.Equal(t, code, refusal.Code, refusal.Detail)
	require.Contains(t, refusal.Detail, detail)
}

// concurrently makes n calls at once, and returns their errors.
func concurrently(n int, call func(i int) error) []error {
	errs := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { errs[i] = call(i) })
	}
	calls.Wait()
	return errs
}
