package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// connect uses nothing but grpc-go, as a client outside this repository would.
func connect(t *testing.T, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return conn
}

func withKey(t *testing.T, key string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+key)
}

func assertRefused(t *testing.T, err error, code codes.Code, reason string) {
	t.Helper()
	refusal := status.Convert(err)
	require.Equal(t, code, refusal.Code(), err)
	require.NotEmpty(t, refusal.Details(), err)
	info, _ := refusal.Details()[0].(*errdetails.ErrorInfo)
	assert.Equal(t, reason, info.GetReason())
}

func TestAGRPCClientDoesTheWholeJob(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	addrs, rx := pr.Stack().Addrs, pr.Receiver()
	subscriptions, operator := connect(t, addrs.Subscriptions), withKey(t, pr.Operator.Key())

	workspace, err := postriderv1.NewWorkspaceServiceClient(subscriptions).CreateWorkspace(operator, &postriderv1.CreateWorkspaceRequest{Name: "Customer"})
	require.NoError(t, err)
	key, err := postriderv1.NewKeyServiceClient(subscriptions).CreateWorkspaceKey(operator, &postriderv1.CreateWorkspaceKeyRequest{WorkspaceId: workspace.GetId()})
	require.NoError(t, err)
	customer := withKey(t, key.GetKey())
	hook, err := postriderv1.NewWebhookServiceClient(subscriptions).CreateWebhook(customer, &postriderv1.CreateWebhookRequest{Url: rx.URL, Events: []string{"order.*"}})
	require.NoError(t, err)

	const data = `{"z":1, "a":1.0}`
	published, err := postriderv1.NewPublishServiceClient(connect(t, addrs.Matcher)).
		Publish(operator, &postriderv1.PublishRequest{Type: "order.paid", WorkspaceId: new(workspace.GetId()), Data: []byte(data)})
	require.NoError(t, err)
	request := rx.Await(1)[0]
	assert.NoError(t, request.Verify(hook.GetSecret()))
	assert.Equal(t, data, request.Get("data").Raw)

	metrics := postriderv1.NewMetricsServiceClient(connect(t, addrs.Audit))
	rig.Await(t, func() error {
		summary, err := metrics.GetMetrics(customer, &postriderv1.GetMetricsRequest{})
		require.NoError(t, err)
		if summary.GetByStatus()["delivered"] != 1 {
			return fmt.Errorf("the metrics are %v", summary)
		}
		return nil
	})
	list, err := postriderv1.NewDeliveryServiceClient(connect(t, addrs.Dispatcher)).ListDeliveries(customer, &postriderv1.ListDeliveriesRequest{})
	require.NoError(t, err)
	require.Len(t, list.GetDeliveries(), 1)
	assert.Equal(t, published.GetId(), list.GetDeliveries()[0].GetEventId())
	assert.Equal(t, "delivered", list.GetDeliveries()[0].GetStatus())
}

func TestAGRPCClientMeetsTheSameAuthorisation(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	addrs, ws := pr.Stack().Addrs, pr.Workspace()
	reader, publisher, operator := ws.WithNewKey(rig.JSON{"scopes": []string{"webhooks:read"}}).Key(), pr.Publisher().Key(), pr.Operator.Key()

	for _, call := range []struct{ address, method, wrongKey string }{
		{addrs.Subscriptions, postriderv1.WorkspaceService_ListWorkspaces_FullMethodName, ws.Key()},
		{addrs.Subscriptions, postriderv1.WebhookService_CreateWebhook_FullMethodName, reader},
		{addrs.Matcher, postriderv1.PublishService_Publish_FullMethodName, ws.Key()},
		{addrs.Dispatcher, postriderv1.DeliveryService_ListDeliveries_FullMethodName, publisher},
		{addrs.Audit, postriderv1.MetricsService_GetMetrics_FullMethodName, publisher},
		{addrs.Subscriptions, peerv1.IdentityService_Identify_FullMethodName, operator},
	} {
		conn := connect(t, call.address)
		invoke := func(ctx context.Context) error {
			return conn.Invoke(ctx, call.method, &emptypb.Empty{}, &emptypb.Empty{})
		}
		assertRefused(t, invoke(t.Context()), codes.Unauthenticated, "unauthenticated")
		assertRefused(t, invoke(withKey(t, "unheard-of")), codes.Unauthenticated, "unauthenticated")
		assertRefused(t, invoke(withKey(t, call.wrongKey)), codes.PermissionDenied, "scope_missing")
	}

	theirs := pr.Workspace().Subscribe(pr.Receiver().URL)
	_, err := postriderv1.NewWebhookServiceClient(connect(t, addrs.Subscriptions)).GetWebhook(withKey(t, ws.Key()), &postriderv1.GetWebhookRequest{Id: theirs.ID})
	assertRefused(t, err, codes.NotFound, "not_found")
}

func TestDataThatNoGatewayHasParsedIsStillChecked(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, client := pr.Workspace(), postriderv1.NewPublishServiceClient(connect(t, pr.Stack().Addrs.Matcher))
	for _, data := range []string{``, `{"a":`, `{},"type":"other"`, "{\"a\":\"\xff\"}", nested(101), strings.Repeat(`{"a":`, 200_000)} {
		_, err := client.Publish(withKey(t, pr.Operator.Key()), &postriderv1.PublishRequest{Type: "a", WorkspaceId: &ws.ID, Data: []byte(data)})
		assertRefused(t, err, codes.InvalidArgument, "invalid_request")
		assert.ErrorContains(t, err, "data")
	}
}

func TestEveryServiceAnswersHealthAndReflectionWithoutAKey(t *testing.T) {
	t.Parallel()
	addrs := rig.Shared(t).Stack().Addrs
	for address, service := range map[string]string{
		addrs.Subscriptions: "postrider.v1.WebhookService",
		addrs.Matcher:       "postrider.v1.PublishService",
		addrs.Dispatcher:    "postrider.v1.DeliveryService",
		addrs.Audit:         "postrider.v1.AuditService",
	} {
		conn := connect(t, address)
		health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		require.NoError(t, err)
		assert.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, health.GetStatus())

		stream, err := reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
		require.NoError(t, err)
		require.NoError(t, stream.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}))
		listed, err := stream.Recv()
		require.NoError(t, err)
		assert.Contains(t, listed.String(), service)
	}
}
