package auth_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	adminMethod     = postriderv1.KeyService_ListKeys_FullMethodName
	workspaceMethod = postriderv1.MetricsService_GetMetrics_FullMethodName
	peerMethod      = peerv1.OutboxService_Take_FullMethodName
)

// fixture is an interceptor in front of a small key store, with a clock that stands still.
type fixture struct {
	intercept grpc.UnaryServerInterceptor
	now       time.Time
	revoked   bool
	outage    error
	lookups   int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{now: time.Now()}
	var err error
	f.intercept, err = auth.Interceptor(auth.HashSecrets("token"), f.identify, func() time.Time { return f.now })
	require.NoError(t, err)
	return f
}

func (f *fixture) identify(_ context.Context, req *peerv1.IdentifyRequest) (*peerv1.IdentifyResponse, error) {
	f.lookups++
	is := func(key string) bool { return !f.revoked && string(req.GetKeyHash()) == string(auth.HashKey(key)) }
	switch {
	case f.outage != nil:
		return nil, f.outage
	case is("acme-key"):
		return &peerv1.IdentifyResponse{Role: workspace, WorkspaceId: "acme", TestMode: true, Scopes: []string{"webhooks:read"}, Actor: "key:1"}, nil
	case is("operator-key") && req.GetWorkspaceId() == "unknown":
		return &peerv1.IdentifyResponse{Role: operator}, nil
	case is("operator-key"):
		return &peerv1.IdentifyResponse{Role: operator, WorkspaceId: req.GetWorkspaceId()}, nil
	}
	return &peerv1.IdentifyResponse{}, nil
}

func (f *fixture) call(method, authorization, workspaceID string) (caller auth.Caller, err error) {
	headers := metadata.Pairs(auth.AuthorizationHeader, authorization, auth.WorkspaceHeader, workspaceID)
	_, err = f.intercept(metadata.NewIncomingContext(context.Background(), headers), nil, &grpc.UnaryServerInfo{FullMethod: method},
		func(ctx context.Context, _ any) (any, error) {
			caller = auth.CallerOf(ctx)
			return nil, nil
		})
	return caller, err
}

func TestACallIsJudgedByItsHeadersAndItsMethodsOption(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, c := range []struct {
		method, authorization, workspaceID string
		want                               fault.Code
	}{
		{grpc_health_v1.Health_Check_FullMethodName, "", "", admitted},
		{workspaceMethod, "", "", fault.Unauthenticated},
		{workspaceMethod, "Bearer ", "", fault.Unauthenticated},
		{workspaceMethod, "acme-key", "", fault.Unauthenticated},
		{workspaceMethod, "Basic acme-key", "", fault.Unauthenticated},
		{workspaceMethod, "Bearer unknown-key", "", fault.Unauthenticated},
		{workspaceMethod, "bearer  acme-key ", "", admitted},
		{workspaceMethod, "Bearer acme-key", "acme", admitted},
		{workspaceMethod, "Bearer acme-key", "other", fault.NotFound},
		{workspaceMethod, "Bearer operator-key", "acme", admitted},
		{workspaceMethod, "Bearer operator-key", "", fault.InvalidRequest},
		{workspaceMethod, "Bearer operator-key", "not an id", fault.InvalidRequest},
		{workspaceMethod, "Bearer operator-key", "unknown", fault.NotFound},
		{workspaceMethod, "Bearer token", "acme", fault.ScopeMissing},
		{adminMethod, "Bearer operator-key", "", admitted},
		{adminMethod, "Bearer acme-key", "", fault.ScopeMissing},
		{peerMethod, "Bearer token", "", admitted},
		{peerMethod, "Bearer operator-key", "", fault.ScopeMissing},
	} {
		_, err := f.call(c.method, c.authorization, c.workspaceID)
		assert.Equal(t, c.want, codeOf(err), "%+v", c)
	}
}

func TestAMethodWithoutTheOptionAdmitsNobody(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NotNil(t, auth.Method(grpc_health_v1.Health_List_FullMethodName))
	for _, method := range []string{grpc_health_v1.Health_List_FullMethodName, "/postrider.v1.KeyService/Unknown"} {
		for _, key := range []string{"operator-key", "acme-key", "token"} {
			_, err := f.call(method, "Bearer "+key, "")
			assert.Equal(t, fault.ScopeMissing, codeOf(err), "%s with %s", method, key)
		}
	}
}

func TestTheHandlerLearnsWhoCalled(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	caller, err := f.call(workspaceMethod, "Bearer acme-key", "")
	require.NoError(t, err)
	assert.Equal(t, auth.Caller{Role: workspace, WorkspaceID: "acme", TestMode: true, Scopes: []string{"webhooks:read"}, Actor: "key:1"}, caller)

	for _, named := range []string{"acme", "other", "acme"} {
		caller, err = f.call(workspaceMethod, "Bearer operator-key", named)
		require.NoError(t, err)
		assert.Equal(t, named, caller.WorkspaceID)
	}
}

func TestARevokedKeyStopsWithinFiveSecondsEvenInConstantUse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, err := f.call(workspaceMethod, "Bearer acme-key", "")
	require.NoError(t, err)
	_, err = f.call(workspaceMethod, "Bearer acme-key", "")
	require.NoError(t, err)
	assert.Equal(t, 1, f.lookups)

	f.revoked = true
	for range 5 {
		f.now = f.now.Add(time.Second)
		_, err = f.call(workspaceMethod, "Bearer acme-key", "")
	}
	assert.Equal(t, fault.Unauthenticated, codeOf(err))
}

func TestNeitherAnOutageNorARefusalIsRemembered(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.outage = errors.New("down")
	_, err := f.call(workspaceMethod, "Bearer acme-key", "")
	require.ErrorIs(t, err, f.outage, "an outage must not look like a bad key")

	f.outage, f.revoked = nil, true
	_, err = f.call(workspaceMethod, "Bearer acme-key", "")
	require.Error(t, err)

	f.revoked = false
	_, err = f.call(workspaceMethod, "Bearer acme-key", "")
	assert.NoError(t, err)
}
