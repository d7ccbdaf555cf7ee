package service

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/timeout"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/postrider-dev/postrider/internal/auth"
)

// peerTimeout bounds a call between services, so that a frozen peer cannot hold its caller.
const peerTimeout = 10 * time.Second

const (
	// pingAfter is the least that gRPC allows.
	pingAfter   = 10 * time.Second
	pingTimeout = 5 * time.Second
)

// Dial returns a connection that spreads calls over the healthy replicas behind address,
// which is a DNS name, a list with commas or a gRPC target. It connects on first use.
func Dial(address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	target := address
	if strings.Contains(address, ",") {
		var state resolver.State
		for replica := range strings.SplitSeq(address, ",") {
			replica = strings.TrimSpace(replica)
			state.Addresses = append(state.Addresses, resolver.Address{Addr: replica, ServerName: replica})
		}
		replicas := manual.NewBuilderWithScheme("list")
		replicas.InitialState(state)
		target, options = "list:///replicas", append(options, grpc.WithResolvers(replicas))
	}
	conn, err := grpc.NewClient(target, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"` + balancerName + `": {}}], "healthCheckConfig": {"serviceName": ""}}`),
		grpc.WithResolvers(pollingDNS{resolver.Get("dns")}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithStaticConnWindowSize(4 * window),
		// A frozen replica keeps its connection open. This takes it out of turn.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}),
		// gRPC's own backoff grows to two minutes, long after a restarted peer is back.
		// This stays below successorWait, jitter included, so that the next replica can be restarted as soon as one is back.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: successorWait / 2},
			MinConnectTimeout: 20 * time.Second,
		}),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", address, err)
	}
	return conn, nil
}

// DialPeer returns a connection whose calls carry the service token and a deadline.
func DialPeer(address string, cfg Config) (*grpc.ClientConn, error) {
	transport, err := cfg.Peers()
	if err != nil {
		return nil, err
	}
	return Dial(address, transport,
		grpc.WithPerRPCCredentials(Bearer(cfg.ServiceToken)),
		grpc.WithChainUnaryInterceptor(timeout.UnaryClientInterceptor(peerTimeout)))
}

// Bearer sends a key with every call.
type Bearer string

// GetRequestMetadata implements credentials.PerRPCCredentials.
func (b Bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{auth.AuthorizationHeader: "Bearer " + string(b)}, nil
}

// RequireTransportSecurity implements credentials.PerRPCCredentials.
func (Bearer) RequireTransportSecurity() bool { return false }
