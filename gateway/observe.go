package gateway

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"

	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/service"
)

// withRequestID keeps a caller's id if it is safe to log, and otherwise makes one. The answer carries it.
func withRequestID(next http.Handler) http.Handler {
	header := http.CanonicalHeaderKey(service.RequestIDHeader)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get(header)
		if !ident.Valid(id) {
			id = ident.New("req")
		}
		r.Header.Set(header, id)
		w.Header().Set(header, id)
		next.ServeHTTP(w, r)
	})
}

// observed counts the API's answers, those too that no service saw, and continues a caller's trace.
func observed(env service.Env, api http.Handler) http.Handler {
	if env.Metrics != nil {
		api = promhttp.InstrumentHandlerCounter(promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "postrider_http_answers_total", Help: "Answers of the JSON routes, by status.",
		}, []string{"code"}), api)
	}
	if env.Traces == nil {
		return api
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.ServeHTTP(w, r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))))
	})
}

func dialOptions(cfg Config, env service.Env) ([]grpc.DialOption, error) {
	transport, err := cfg.Peers()
	options := []grpc.DialOption{transport}
	if env.Traces != nil {
		options = append(options, grpc.WithStatsHandler(otelgrpc.NewClientHandler(service.TraceOptions(env.Traces)...)))
	}
	return options, err
}
