package service

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
)

// RequestIDHeader carries the id that ties a request's answer to its lines in the logs.
const RequestIDHeader = "x-request-id"

func callFields(ctx context.Context, method string, more ...zap.Field) []zap.Field {
	id := auth.Header(ctx, RequestIDHeader)
	return append(more, zap.String("method", method), zap.String("request_id", id[:min(len(id), 128)]))
}

// observe counts and logs public calls. Its labels come from the .proto files and from fault, so they are bounded.
func observe(env Env) grpc.UnaryServerInterceptor {
	calls := promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "postrider_calls_total", Help: "Public calls, by method and by error code or ok.",
	}, []string{"method", "code"})
	seconds := promauto.With(env.Metrics).NewHistogramVec(prometheus.HistogramOpts{
		Name: "postrider_call_seconds", Help: "How long public calls take.",
		Buckets: []float64{.005, .02, .05, .1, .25, .5, 1, 2.5, 10, 30},
	}, []string{"method"})
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		if !isPublic(info.FullMethod) {
			return handler(ctx, req)
		}
		started := time.Now()
		reply, err := handler(ctx, req)
		took, code := time.Since(started), "ok"
		if err != nil {
			code = "abandoned"
			if refusal, ok := fault.From(err); ok {
				code = string(refusal.Code)
			}
		}
		method := strings.TrimPrefix(info.FullMethod, "/postrider.v1.")
		calls.WithLabelValues(method, code).Inc()
		seconds.WithLabelValues(method).Observe(took.Seconds())
		if line := env.Log.Check(zap.DebugLevel, "a call ended"); line != nil {
			line.Write(callFields(ctx, info.FullMethod, zap.String("code", code), zap.Duration("took", took))...)
		}
		return reply, err
	}
}

// TraceOptions trace public calls only: the services poll each other without end.
func TraceOptions(traces trace.TracerProvider) []otelgrpc.Option {
	return []otelgrpc.Option{
		otelgrpc.WithTracerProvider(traces),
		otelgrpc.WithPropagators(propagation.TraceContext{}),
		otelgrpc.WithFilter(func(call *stats.RPCTagInfo) bool { return isPublic(call.FullMethodName) }),
	}
}
