package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/request"
	"github.com/postrider-dev/postrider/internal/share"
)

const (
	// maxMessage leaves room for a 16 MiB batch, and for an outbox row made of one.
	maxMessage = 64 << 20
	// window fixes gRPC's flow control, which otherwise sends a ping after every message to size it.
	window           = 4 << 20
	stopTimeout      = 10 * time.Second
	handshakeTimeout = 10 * time.Second
	maxHeaderBytes   = 64 << 10
)

// Server is a service's gRPC server, with health, reflection and the interceptors that every call passes.
type Server struct {
	*grpc.Server

	env      Env
	health   *healthServer
	stopping chan struct{}
	held     *share.Record
	// closeRedis ends the connections of the rate limiter and of held.
	closeRedis func() error
}

// NewServer returns a server on which to register a service's handlers. The
// extra interceptors run last, on calls that are authorised and valid.
func NewServer(env Env, cfg Config, identify auth.Identify, extra ...grpc.UnaryServerInterceptor) (*Server, error) {
	if err := errors.Join(
		CheckKey("POSTRIDER_SERVICE_TOKEN", cfg.ServiceToken), CheckKey("POSTRIDER_SECOND_SERVICE_TOKEN", cfg.SecondServiceToken),
	); err != nil {
		return nil, err
	}
	authorize, err := auth.Interceptor(auth.HashSecrets(cfg.ServiceToken, cfg.SecondServiceToken), identify, env.Now)
	if err != nil {
		return nil, err
	}
	validate, err := request.Interceptor()
	if err != nil {
		return nil, err
	}
	onPanic := recovery.WithRecoveryHandler(func(cause any) error {
		env.Log.Error("a handler panicked", zap.Any("cause", cause), zap.Stack("stack"))
		return errors.New("panic")
	})

	secure, err := cfg.Server()
	if err != nil {
		return nil, err
	}
	s := &Server{env: env, stopping: make(chan struct{}), closeRedis: func() error { return nil }}
	s.health = &healthServer{Server: health.NewServer(), dependencies: map[string]*dependency{}, stopping: s.stopping}
	var client redis.UniversalClient
	if cfg.RedisURL != "" {
		if client, err = cfg.OpenRedis(); err != nil {
			return nil, err
		}
		s.closeRedis = client.Close
	}
	s.held = share.NewRecord(client, env.Now, env.Log, env.Metrics)
	translate := translateErrors(env.Log, s.health.postgresFault)
	interceptors := []grpc.UnaryServerInterceptor{
		observe(env), translate, recovery.UnaryServerInterceptor(onPanic),
		authorize, shedLoad(share.NewTrustedRoom(), share.NewCustomersRoom(), s.NoteHeld),
	}
	if client != nil && cfg.RequestRate > 0 {
		interceptors = append(interceptors, limitRate(client, cfg, s.NoteHeld, env.Log))
	}

	s.Server = grpc.NewServer(append(transportOptions(env, secure),
		grpc.ChainUnaryInterceptor(append(append(interceptors, takeTurns(share.NewGate(s.NoteHeld)), validate), extra...)...),
		grpc.ChainStreamInterceptor(forStreams(translate), recovery.StreamServerInterceptor(onPanic), forStreams(authorize)),
	)...)
	grpc_health_v1.RegisterHealthServer(s, s.health)
	reflection.Register(s)
	return s, nil
}

// forStreams runs an interceptor around a whole stream, except those of health and reflection, which are open to all.
func forStreams(intercept grpc.UnaryServerInterceptor) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		if info.FullMethod == grpc_health_v1.Health_Watch_FullMethodName || strings.HasPrefix(info.FullMethod, "/grpc.reflection.") {
			return handler(server, stream)
		}
		_, err := intercept(stream.Context(), nil, &grpc.UnaryServerInfo{Server: server, FullMethod: info.FullMethod},
			func(context.Context, any) (any, error) { return nil, handler(server, stream) })
		return err
	}
}

func transportOptions(env Env, secure *tls.Config) []grpc.ServerOption {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.InTapHandle(cutOffAfter(longestCall)),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(4 * window),
		// Long-lived workers keep their grown stacks; a call that finds none free gets a goroutine.
		grpc.NumStreamWorkers(uint32(32 * runtime.GOMAXPROCS(0))),
		grpc.WaitForHandlers(true),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2, PermitWithoutStream: true}),
	}
	if secure != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(secure)))
	}
	if env.Traces != nil {
		options = append(options, grpc.StatsHandler(otelgrpc.NewServerHandler(TraceOptions(env.Traces)...)))
	}
	return options
}

// NoteHeld is a share.NoteFunc, whose notes reach the operator's list, the metrics and the log.
func (s *Server) NoteHeld(workspaceID string, limit share.Limit) { s.held.Note(workspaceID, limit) }

// ListHeld returns who has been held back lately, by any replica of any service.
func (s *Server) ListHeld(ctx context.Context) ([]share.Hold, error) { return s.held.List(ctx) }

// Stopping is closed when the server begins to stop. Streams and long polls must end then, or it waits for them.
func (s *Server) Stopping() <-chan struct{} { return s.stopping }

// Run serves, and runs the components, until ctx ends or one of them fails.
// Calls in progress finish before the components stop, since they may need them.
func (s *Server) Run(ctx context.Context, components ...func(context.Context) error) error {
	group, stopping := errgroup.WithContext(ctx)
	background, stopComponents := context.WithCancel(context.WithoutCancel(ctx))
	defer stopComponents()

	for _, d := range s.health.dependencies {
		components = append(components, d.run)
	}
	for _, component := range append(components, s.held.Run) {
		group.Go(func() error { return component(background) })
	}
	group.Go(func() error {
		if err := s.Serve(s.env.Listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			return fmt.Errorf("serve gRPC: %w", err)
		}
		return nil
	})
	group.Go(func() error {
		<-stopping.Done()
		s.health.Shutdown()
		close(s.stopping)
		cutOff := time.AfterFunc(stopTimeout, s.Stop)
		defer cutOff.Stop()
		s.GracefulStop()
		stopComponents()
		return nil
	})
	return errors.Join(group.Wait(), s.closeRedis())
}
