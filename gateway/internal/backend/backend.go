// Package backend owns the gateway's connections to the four services.
package backend

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/timeout"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/request"
	"github.com/postrider-dev/postrider/internal/service"
)

// Addresses says where the services listen.
type Addresses struct{ Subscriptions, Matcher, Dispatcher, Audit string }

// Services holds a connection to each service. Calls carry only the caller's own credentials.
type Services struct {
	Subscriptions, Matcher, Dispatcher, Audit *grpc.ClientConn

	byName map[string]*grpc.ClientConn
}

// Dial returns connections that open on first use, and whose calls end after callTimeout.
func Dial(at Addresses, callTimeout time.Duration, options ...grpc.DialOption) (*Services, error) {
	options = append(options, grpc.WithChainUnaryInterceptor(checkValues, timeout.UnaryClientInterceptor(callTimeout)))
	s := &Services{byName: map[string]*grpc.ClientConn{}}
	for _, target := range []struct {
		name, address string
		conn          **grpc.ClientConn
	}{
		{"subscriptions", at.Subscriptions, &s.Subscriptions},
		{"matcher", at.Matcher, &s.Matcher},
		{"dispatcher", at.Dispatcher, &s.Dispatcher},
		{"audit", at.Audit, &s.Audit},
	} {
		conn, err := service.Dial(target.address, options...)
		if err != nil {
			s.Close()
			return nil, err
		}
		*target.conn, s.byName[target.name] = conn, conn
	}
	return s, nil
}

// checkValues refuses broken UTF-8 here, where gRPC would fail to encode it and report an internal error.
func checkValues(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if err := request.CheckValues(req.(proto.Message)); err != nil {
		return err
	}
	return invoke(ctx, method, req, reply, conn, options...)
}

// NotServing returns the sorted names of the services that fail their health check.
func (s *Services) NotServing(ctx context.Context) []string {
	var (
		checks sync.WaitGroup
		mu     sync.Mutex
		names  []string
	)
	for name, conn := range s.byName {
		checks.Go(func() {
			reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
			if err != nil || reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
				mu.Lock()
				defer mu.Unlock()
				names = append(names, name)
			}
		})
	}
	checks.Wait()
	slices.Sort(names)
	return names
}

// CannotSchedule reports whether the dispatcher fails to say that it has Redis.
func (s *Services) CannotSchedule(ctx context.Context) bool {
	reply, _ := grpc_health_v1.NewHealthClient(s.Dispatcher).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: service.Redis})
	return reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING
}

// Close ends the connections.
func (s *Services) Close() {
	for _, conn := range s.byName {
		_ = conn.Close() // fails only if it is closed already
	}
}
