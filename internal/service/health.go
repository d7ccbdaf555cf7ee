package service

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/postrider-dev/postrider/internal/loop"
)

// What a service depends on. Each is also a name that its health service answers for.
const (
	// Postgres is needed for the service as a whole to count as serving.
	Postgres = "postgres"
	// Redis is not, since events are accepted without it.
	Redis = "redis"
)

const dependencyTimeout = 1500 * time.Millisecond

// healthServer looks at the dependencies each time that it is asked.
type healthServer struct {
	*health.Server
	checks map[string]func(context.Context) error
}

func (h *healthServer) Check(ctx context.Context, req *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	reply, err := h.Server.Check(ctx, req)
	dependency := req.GetService()
	if dependency == "" {
		dependency = Postgres
	}
	if reply.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING && !h.reaches(ctx, dependency) {
		reply.Status = grpc_health_v1.HealthCheckResponse_NOT_SERVING
	}
	return reply, err
}

func (h *healthServer) reaches(ctx context.Context, dependency string) bool {
	ctx, cancel := context.WithTimeout(ctx, dependencyTimeout)
	defer cancel()
	check, known := h.checks[dependency]
	return !known || check(ctx) == nil
}

// DependOn makes the health checks and the metrics report on a dependency. Call it before Run.
func (s *Server) DependOn(dependency string, check func(context.Context) error) {
	s.health.checks[dependency] = check
	s.health.SetServingStatus(dependency, grpc_health_v1.HealthCheckResponse_SERVING)
	s.env.Collect(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name:        "postrider_dependency_up",
		Help:        "1 if the dependency answers, and is not read-only or out of memory.",
		ConstLabels: prometheus.Labels{"dependency": dependency},
	}, func() float64 {
		if s.health.reaches(context.Background(), dependency) {
			return 1
		}
		return 0
	}))
}

// ReadyAfter keeps the health check failing until prepare returns nil. The server answers calls meanwhile.
// Pass the result to Run.
func (s *Server) ReadyAfter(prepare func(context.Context) error) func(context.Context) error {
	s.health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	return func(ctx context.Context) error {
		if loop.Retry(ctx, s.env.Log, "get ready", prepare) {
			s.health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_SERVING)
		}
		return nil
	}
}

// ProbeGRPC asks the health service of an instance that serves with these settings.
func ProbeGRPC(ctx context.Context, address string, serving TLS) error {
	var options []grpc.DialOption
	if config := serving.Self(); config != nil {
		options = append(options, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	}
	conn, err := Dial(address, options...)
	if err != nil {
		return err
	}
	defer conn.Close()
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	if err != nil {
		return err
	}
	if reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return fmt.Errorf("the service is %s", reply.GetStatus())
	}
	return nil
}
