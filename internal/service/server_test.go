package service_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/service"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// fixture is a running server whose GetMetrics calls the test's handler.
type fixture struct {
	postriderv1.UnimplementedMetricsServiceServer

	handler func() error
	address string
	conn    *grpc.ClientConn
	logs    *observer.ObservedLogs
	stop    context.CancelFunc
	running errgroup.Group
}

const streamMethod = "/test.Streams/Follow"

func serve(t *testing.T, handler func() error, components ...func(context.Context) error) *fixture {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	core, logs := observer.New(zap.InfoLevel)
	f := &fixture{handler: handler, address: listener.Addr().String(), logs: logs}

	server, err := service.NewServer(service.Env{Log: zap.New(core), Now: time.Now, Listener: listener}, service.Config{ServiceToken: "token"},
		func(context.Context, *peerv1.IdentifyRequest) (*peerv1.IdentifyResponse, error) {
			return &peerv1.IdentifyResponse{Role: postriderv1.Role_ROLE_WORKSPACE, WorkspaceId: "acme", Scopes: []string{"webhooks:read"}}, nil
		})
	require.NoError(t, err)
	postriderv1.RegisterMetricsServiceServer(server, f)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "test.Streams", Streams: []grpc.StreamDesc{{
		StreamName: "Follow", ServerStreams: true, Handler: func(any, grpc.ServerStream) error { return nil },
	}}}, nil)
	f.conn, err = service.Dial(f.address)
	require.NoError(t, err)

	var ctx context.Context
	ctx, f.stop = context.WithCancel(t.Context())
	f.running.Go(func() error { return server.Run(ctx, components...) })
	t.Cleanup(func() {
		assert.NoError(t, f.conn.Close())
		_ = f.running.Wait() // the tests that care have checked it
	})
	return f
}

func (f *fixture) GetMetrics(context.Context, *postriderv1.GetMetricsRequest) (*postriderv1.Metrics, error) {
	return &postriderv1.Metrics{}, f.handler()
}

func (f *fixture) call(ctx context.Context, key, subscriptionID string) error {
	_, err := postriderv1.NewMetricsServiceClient(f.conn).GetMetrics(ctx,
		&postriderv1.GetMetricsRequest{SubscriptionId: subscriptionID}, grpc.PerRPCCredentials(service.Bearer(key)))
	return err
}

func TestOnlyAServicesOwnRefusalReachesTheCaller(t *testing.T) {
	t.Parallel()
	internal, own := fault.New(fault.Internal, "internal error"), fault.New(fault.RateLimited, "slow down").After(time.Minute)
	for name, c := range map[string]struct {
		err    error
		want   *fault.Error
		logged bool
	}{
		"a refusal":              {own, own, false},
		"an unknown error":       {errors.New("private"), internal, true},
		"a peer's refusal":       {fault.New(fault.Unauthenticated, "private").GRPCStatus().Err(), internal, true},
		"a peer that is down":    {status.Error(codes.Unavailable, "private"), fault.Outage(), true},
		"a peer that has frozen": {status.Error(codes.DeadlineExceeded, "private"), fault.Outage(), true},
		"Postgres being down":    {driver.ErrBadConn, fault.Outage(), true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wrapped := fmt.Errorf("private step: %w", c.err)
			f := serve(t, func() error { return wrapped })
			got, _ := fault.From(f.call(t.Context(), "key", ""))
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.logged, f.logs.FilterField(zap.Error(wrapped)).Len() == 1)
		})
	}
}

func TestAPanicIsABareInternalAndTheServerLivesOn(t *testing.T) {
	t.Parallel()
	f := serve(t, func() error { panic("private") })
	got, _ := fault.From(f.call(t.Context(), "key", ""))
	assert.Equal(t, fault.New(fault.Internal, "internal error"), got)
	assert.Equal(t, 1, f.logs.FilterMessage("a handler panicked").Len())
	assert.NoError(t, service.ProbeGRPC(t.Context(), f.address, service.TLS{}))
}

func TestACallIsAuthorisedThenValidatedBeforeItsHandlerRuns(t *testing.T) {
	t.Parallel()
	f := serve(t, func() error { return errors.New("the handler ran") })
	assert.Equal(t, codes.Unauthenticated, status.Code(f.call(t.Context(), "", "\x00")))
	assert.Equal(t, codes.InvalidArgument, status.Code(f.call(t.Context(), "key", "\x00")))
}

func TestHealthAndReflectionAreOpenButNoOtherStreamIs(t *testing.T) {
	t.Parallel()
	f := serve(t, nil)
	health := grpc_health_v1.NewHealthClient(f.conn)
	_, err := health.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: "unknown"})
	assert.Equal(t, codes.NotFound, status.Code(err))
	watch, err := health.Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	_, err = watch.Recv()
	require.NoError(t, err)

	reflection, err := grpc_reflection_v1.NewServerReflectionClient(f.conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, reflection.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{},
	}))
	listed, err := reflection.Recv()
	require.NoError(t, err)
	assert.Contains(t, listed.String(), "postrider.v1.MetricsService")

	for key, want := range map[string]codes.Code{"": codes.Unauthenticated, "a key": codes.PermissionDenied, "token": codes.PermissionDenied} {
		other, err := f.conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, streamMethod, grpc.PerRPCCredentials(service.Bearer(key)))
		require.NoError(t, err)
		assert.Equal(t, want, status.Code(other.RecvMsg(&postriderv1.Metrics{})))
	}
}

func TestACallInProgressFinishesBeforeTheComponentsStop(t *testing.T) {
	t.Parallel()
	entered, release, background := make(chan struct{}), make(chan struct{}), make(chan context.Context, 1)
	f := serve(t, func() error {
		close(entered)
		<-release
		return (<-background).Err()
	}, func(ctx context.Context) error {
		background <- ctx
		<-ctx.Done()
		return nil
	})
	var caller errgroup.Group
	caller.Go(func() error { return f.call(t.Context(), "key", "") })
	<-entered
	f.stop()
	assert.Eventually(t, func() bool {
		_, err := grpc_health_v1.NewHealthClient(f.conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return err != nil
	}, time.Minute, time.Millisecond, "new calls are refused")
	close(release)
	assert.NoError(t, caller.Wait())
	assert.NoError(t, f.running.Wait())
}

func TestAFailedComponentStopsTheService(t *testing.T) {
	t.Parallel()
	broken := errors.New("broken")
	f := serve(t, nil,
		func(context.Context) error { return broken },
		func(ctx context.Context) error { <-ctx.Done(); return nil })
	assert.ErrorIs(t, f.running.Wait(), broken)
}

func TestAServerIsNotHealthyUntilItIsPrepared(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, err := service.NewServer(service.Env{Log: zap.NewNop(), Now: time.Now, Listener: listener}, service.Config{ServiceToken: "token"}, nil)
	require.NoError(t, err)
	outcomes := make(chan error)
	prepare := server.ReadyAfter(func(context.Context) error { return <-outcomes })
	var running errgroup.Group
	running.Go(func() error { return server.Run(t.Context(), prepare) })
	conn, err := service.Dial(listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, errors.Join(conn.Close(), running.Wait())) })
	healthy := func() bool {
		reply, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return assert.NoError(t, err) && reply.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
	}

	outcomes <- errors.New("not yet")
	assert.False(t, healthy())
	outcomes <- nil
	assert.Eventually(t, healthy, time.Minute, time.Millisecond)
}
