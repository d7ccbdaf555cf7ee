package spine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func dial(t *testing.T, address string) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return conn
}

func withKey(t *testing.T, key string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+key)
}

func assertRefused(t *testing.T, err error, code codes.Code, reason string) {
	t.Helper()
	refusal := status.Convert(err)
	require.Equal(t, code, refusal.Code(), err)
	require.NotEmpty(t, refusal.Details())
	assert.Equal(t, reason, refusal.Details()[0].(*errdetails.ErrorInfo).GetReason())
}

func TestAPlainGRPCClientDoesTheWholeJob(t *testing.T) {
	t.Parallel()
	const data = `{"z":1, "a":1.0}`
	pr := rig.Shared(t)
	addrs, rx, operator := pr.Stack().Addrs, pr.Receiver(), withKey(t, pr.Operator.Key())
	subscriptions := dial(t, addrs.Subscriptions)

	workspace, err := postriderv1.NewWorkspaceServiceClient(subscriptions).CreateWorkspace(operator, &postriderv1.CreateWorkspaceRequest{Name: "Customer"})
	require.NoError(t, err)
	key, err := postriderv1.NewKeyServiceClient(subscriptions).CreateWorkspaceKey(operator, &postriderv1.CreateWorkspaceKeyRequest{WorkspaceId: workspace.GetId()})
	require.NoError(t, err)
	customer := withKey(t, key.GetKey())
	webhook, err := postriderv1.NewWebhookServiceClient(subscriptions).CreateWebhook(customer, &postriderv1.CreateWebhookRequest{Url: rx.URL, Events: []string{"order.*"}})
	require.NoError(t, err)
	event, err := postriderv1.NewPublishServiceClient(dial(t, addrs.Matcher)).Publish(operator,
		&postriderv1.PublishRequest{Type: "order.paid", WorkspaceId: new(workspace.GetId()), Data: []byte(data)})
	require.NoError(t, err)

	request := rx.Await(1)[0]
	assert.NoError(t, request.Verify(webhook.GetSecret()))
	assert.Equal(t, data, request.Get("data").Raw)
	listed, err := postriderv1.NewDeliveryServiceClient(dial(t, addrs.Dispatcher)).ListDeliveries(customer, &postriderv1.ListDeliveriesRequest{})
	require.NoError(t, err)
	require.Len(t, listed.GetDeliveries(), 1)
	assert.Equal(t, event.GetId(), listed.GetDeliveries()[0].GetEventId())
}

func TestGRPCAndHTTPRefuseTheSameCallers(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, addrs := pr.Workspace(), pr.Stack().Addrs
	publisher := pr.Publisher().Key()
	reader := ws.WithNewKey(rig.JSON{"scopes": []string{"webhooks:read"}}).Key()
	watcher := ws.WithNewKey(rig.JSON{"scopes": []string{"watchlists:write"}}).Key()

	for _, route := range []struct {
		address, method, verb, path string
		forbidden                   []string
	}{
		{addrs.Subscriptions, postriderv1.WorkspaceService_CreateWorkspace_FullMethodName, "POST", "/v1/admin/workspaces", []string{ws.Key(), publisher}},
		{addrs.Subscriptions, postriderv1.WebhookService_CreateWebhook_FullMethodName, "POST", "/v1/webhooks", []string{reader, publisher}},
		{addrs.Matcher, postriderv1.PublishService_Publish_FullMethodName, "POST", "/v1/events", []string{ws.Key()}},
		{addrs.Dispatcher, postriderv1.DeliveryService_ListDeliveries_FullMethodName, "GET", "/v1/webhook-deliveries", []string{watcher, publisher}},
		{addrs.Audit, postriderv1.MetricsService_GetMetrics_FullMethodName, "GET", "/v1/webhook-metrics", []string{watcher, publisher}},
		{addrs.Audit, postriderv1.AuditService_ListAuditEntries_FullMethodName, "GET", "/v1/webhook-audit", []string{watcher, publisher}},
	} {
		conn := dial(t, route.address)
		call := func(key string) error {
			return conn.Invoke(withKey(t, key), route.method, &emptypb.Empty{}, &emptypb.Empty{})
		}
		for _, key := range []string{"", "not-a-key"} {
			assertRefused(t, call(key), codes.Unauthenticated, "unauthenticated")
			ws.WithKey(key).Do(route.verb, route.path, "{}").Problem(401, "unauthenticated")
		}
		for _, key := range route.forbidden {
			assertRefused(t, call(key), codes.PermissionDenied, "scope_missing")
			ws.WithKey(key).Do(route.verb, route.path, "{}").Problem(403, "scope_missing")
		}
	}
}

func TestADeliveryIsHiddenFromOtherWorkspacesAndTestMode(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	ws.Subscribe(pr.Receiver().URL)
	id := ws.AwaitDelivery(ws.Publish(`{}`), "delivered").Get("id").String()
	deliveries := postriderv1.NewDeliveryServiceClient(dial(t, pr.Stack().Addrs.Dispatcher))

	for _, stranger := range []*rig.Workspace{pr.Workspace(), ws.WithNewKey(rig.JSON{"mode": "test"})} {
		_, err := deliveries.GetDelivery(withKey(t, stranger.Key()), &postriderv1.GetDeliveryRequest{Id: id})
		assertRefused(t, err, codes.NotFound, "not_found")
		stranger.Get("/v1/webhook-deliveries/"+id).Problem(404, "not_found")
		assert.Empty(t, stranger.Deliveries(""))
	}
}
