package auth

import (
	"context"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	// trustFor bounds how long a revoked key goes on working.
	trustFor    = 3 * time.Second
	trustedKeys = 10_000
	// Keys not seen lately are looked up this many at once, so that junk leaves a connection for renewing those in use.
	newKeyLookups = 2
	// A session is looked up for every call. These lookups queue apart, so that no key waits behind them,
	// and a workspace has one in that queue at a time.
	sessionLookups = 2
)

// Identify looks up a key. In subscriptions-svc it reads the database; elsewhere it calls that service.
type Identify func(ctx context.Context, req *peerv1.IdentifyRequest) (*peerv1.IdentifyResponse, error)

// Remote returns the Identify that calls subscriptions-svc.
func Remote(subscriptions grpc.ClientConnInterface) Identify {
	client := peerv1.NewIdentityServiceClient(subscriptions)
	return func(ctx context.Context, req *peerv1.IdentifyRequest) (*peerv1.IdentifyResponse, error) {
		return client.Identify(ctx, req)
	}
}

type credential struct{ keyHash, workspaceID string }

type trusted struct {
	caller Caller
	until  time.Time
}

type authorizer struct {
	serviceTokens Secrets
	identify      Identify
	now           func() time.Time
	recent        *lru.Cache[credential, trusted]
	newKeys       *semaphore.Weighted
	sessions      *semaphore.Weighted
	sessionTurns  *lru.Cache[string, *semaphore.Weighted]
	access        sync.Map // full method name → *postriderv1.Access
}

// Interceptor admits a call only if its caller meets the method's access option.
func Interceptor(serviceTokens Secrets, identify Identify, now func() time.Time) (grpc.UnaryServerInterceptor, error) {
	recent, err := lru.New[credential, trusted](trustedKeys)
	if err != nil {
		return nil, err
	}
	sessionTurns, err := lru.New[string, *semaphore.Weighted](trustedKeys)
	if err != nil {
		return nil, err
	}
	a := &authorizer{
		serviceTokens: serviceTokens, identify: identify, now: now, recent: recent,
		newKeys: semaphore.NewWeighted(newKeyLookups), sessions: semaphore.NewWeighted(sessionLookups), sessionTurns: sessionTurns,
	}
	return a.intercept, nil
}

func (a *authorizer) intercept(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if info.FullMethod == grpc_health_v1.Health_Check_FullMethodName {
		return handler(ctx, req)
	}
	access := a.accessOf(info.FullMethod)
	if access.GetRole() == postriderv1.Role_ROLE_ANYONE {
		return handler(ctx, req)
	}
	caller, err := a.authenticate(ctx)
	if err != nil {
		return nil, err
	}
	if err := caller.Authorize(access); err != nil {
		return nil, err
	}
	return handler(WithCaller(ctx, caller), req)
}

// NoKey is the refusal of a call that presents no key.
func NoKey() *fault.Error {
	return fault.New(fault.Unauthenticated, "send the header Authorization: Bearer <key>")
}

func (a *authorizer) sessionTurn(workspaceID string) *semaphore.Weighted {
	fresh := semaphore.NewWeighted(1)
	if earlier, ok, _ := a.sessionTurns.PeekOrAdd(workspaceID, fresh); ok {
		return earlier
	}
	return fresh
}

func (a *authorizer) authenticate(ctx context.Context) (Caller, error) {
	key := PresentedKey(ctx)
	if key == "" {
		return Caller{}, NoKey()
	}
	keyHash := HashKey(key)
	if a.serviceTokens.Has(keyHash) {
		return Caller{Role: postriderv1.Role_ROLE_SERVICE, Actor: ActorSystem}, nil
	}

	named := Header(ctx, WorkspaceHeader)
	if named != "" && !ident.Valid(named) {
		return Caller{}, fault.Invalid("the header Postrider-Workspace must be a workspace id")
	}
	presented := credential{string(keyHash), named}
	known, seen := a.recent.Get(presented)
	if !seen || known.caller.Session {
		queues := []*semaphore.Weighted{a.newKeys}
		if seen {
			queues = []*semaphore.Weighted{a.sessionTurn(known.caller.WorkspaceID), a.sessions}
		}
		for _, queue := range queues {
			if err := queue.Acquire(ctx, 1); err != nil {
				return Caller{}, err
			}
			defer queue.Release(1)
		}
		known, _ = a.recent.Get(presented) // a call ahead of this one may have had the same key
	}
	now := a.now()
	if now.Before(known.until) && !known.caller.Session {
		return known.caller, nil
	}

	identity, err := a.identify(ctx, &peerv1.IdentifyRequest{KeyHash: keyHash, WorkspaceId: named})
	switch {
	case err != nil:
		return Caller{}, fmt.Errorf("identify the caller: %w", err)
	case identity.GetRole() == postriderv1.Role_ROLE_UNSPECIFIED:
		a.recent.Remove(presented)
		return Caller{}, fault.New(fault.Unauthenticated, "the key is unknown, has expired or has been revoked")
	case named != "" && named != identity.GetWorkspaceId() && identity.GetRole() != postriderv1.Role_ROLE_PUBLISHER:
		return Caller{}, fault.Missing("workspace", named)
	}
	caller := Caller{
		Role:        identity.GetRole(),
		WorkspaceID: identity.GetWorkspaceId(),
		TestMode:    identity.GetTestMode(),
		Scopes:      identity.GetScopes(),
		Actor:       identity.GetActor(),
		ActorName:   identity.GetActorName(),
		Via:         identity.GetVia(),
		ViaName:     identity.GetViaName(),
		Session:     identity.GetSession(),
	}
	until := now.Add(trustFor)
	if expires := identity.GetExpiresAt(); expires != nil && expires.AsTime().Before(until) {
		until = expires.AsTime()
	}
	a.recent.Add(presented, trusted{caller: caller, until: until})
	return caller, nil
}

func (a *authorizer) accessOf(fullMethod string) *postriderv1.Access {
	if access, ok := a.access.Load(fullMethod); ok {
		return access.(*postriderv1.Access)
	}
	access := AccessOf(Method(fullMethod))
	a.access.Store(fullMethod, access)
	return access
}

// AccessOf returns a method's access option, or nil if there is no method or it has none.
func AccessOf(method protoreflect.MethodDescriptor) *postriderv1.Access {
	if method == nil {
		return nil
	}
	return proto.GetExtension(method.Options(), postriderv1.E_Access).(*postriderv1.Access)
}
