// Package backend owns the gateway's connections to the four services.
package backend

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/request"
	"github.com/postrider-dev/postrider/internal/service"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// stoppingWait lets a pull that has just found deliveries bring them.
const stoppingWait = time.Second

// Addresses says where the services listen.
type Addresses struct{ Subscriptions, Matcher, Dispatcher, Audit string }

// Services holds a connection to each service. Calls carry only the caller's own credentials.
type Services struct {
	Subscriptions, Matcher, Dispatcher, Audit *grpc.ClientConn

	all []namedConn
}

type namedConn struct {
	*grpc.ClientConn
	name string
}

// Dial returns connections that open on first use, and whose calls end after callTimeout. Pulls stop waiting when ctx ends.
func Dial(ctx context.Context, at Addresses, callTimeout time.Duration, options ...grpc.DialOption) (*Services, error) {
	options = append(options, grpc.WithChainUnaryInterceptor(checkValues, addIdempotencyKey, limitCalls(ctx, callTimeout)))
	s := &Services{}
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
		*target.conn, s.all = conn, append(s.all, namedConn{conn, target.name})
	}
	return s, nil
}

// limitCalls gives a pull its wait on top of the timeout. A waiting pull must not hold up a gateway that is stopping, so it then ends with no deliveries.
func limitCalls(running context.Context, timeout time.Duration) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		pull, _ := req.(*postriderv1.PullRequest)
		wait := min(max(pull.GetWait().AsDuration(), 0), time.Hour) // the service refuses one that is out of range
		ctx, cancel := context.WithTimeout(ctx, timeout+wait)
		defer cancel()
		if wait > 0 {
			defer context.AfterFunc(running, func() { time.AfterFunc(stoppingWait, cancel) })()
		}
		err := invoke(ctx, method, req, reply, conn, options...)
		if wait > 0 && running.Err() != nil && status.Code(err) == codes.Canceled {
			return nil
		}
		return err
	}
}

// checkValues refuses broken UTF-8 here, where gRPC would fail to encode it and report an internal error.
func checkValues(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if err := request.CheckValues(req.(proto.Message)); err != nil {
		return err
	}
	return invoke(ctx, method, req, reply, conn, options...)
}

// Readiness is what the services say of their health.
type Readiness struct {
	// Services are in the order in which an event passes them.
	Services []Health
	// Redis is the dispatcher's answer about it.
	Redis service.Health
}

// Health is one service's answer.
type Health struct {
	Name string
	service.Health
}

// NotServing returns the services that fail their check, sorted, each with its cause if it gave one.
func (r Readiness) NotServing() (names []string) {
	for _, s := range r.Services {
		if !s.Serving {
			names = append(names, s.Describe(s.Name))
		}
	}
	slices.Sort(names)
	return names
}

// Readiness asks one replica of each service, a healthy one if there is any. No answer counts as not serving.
func (s *Services) Readiness(ctx context.Context) Readiness {
	var checks sync.WaitGroup
	found := Readiness{Services: make([]Health, len(s.all))}
	checks.Go(func() { found.Redis, _ = service.AskHealth(ctx, s.Dispatcher, service.Redis) })
	for i, conn := range s.all {
		checks.Go(func() {
			health, _ := service.AskHealth(ctx, conn, "") // the error may name a private address
			found.Services[i] = Health{conn.name, health}
		})
	}
	checks.Wait()
	return found
}

// Close ends the connections.
func (s *Services) Close() {
	for _, conn := range s.all {
		_ = conn.Close() // fails only if it is closed already
	}
}
