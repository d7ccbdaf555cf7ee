// Package rest owns the JSON routes: grpc-gateway's generated handlers, held to the API's conventions.
package rest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/gateway/internal/admit"
	"github.com/postrider-dev/postrider/gateway/internal/backend"
	"github.com/postrider-dev/postrider/gateway/internal/origin"
	"github.com/postrider-dev/postrider/gateway/internal/problem"
	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

type api struct {
	log      *zap.Logger
	public   origin.Public
	buffers  sync.Pool // *bytes.Buffer
	statuses sync.Map  // full method name → its success_status
}

// New returns the handler for every route that the .proto files declare.
func New(ctx context.Context, services *backend.Services, public origin.Public, log *zap.Logger) (http.Handler, error) {
	a := &api{log: log, public: public}
	none := func(string) (string, bool) { return "", false }
	mux := runtime.NewServeMux(
		runtime.WithMiddlewares(a.prepareRequest),
		runtime.WithMarshalerOption(runtime.MIMEWildcard, marshaler{}),
		runtime.WithForwardResponseOption(completeLink),
		runtime.WithForwardResponseOption(a.writeSuccessStatus),
		runtime.WithErrorHandler(a.writeError),
		runtime.WithRoutingErrorHandler(writeRoutingError),
		runtime.WithIncomingHeaderMatcher(metadataKey),
		runtime.WithOutgoingHeaderMatcher(none),
		runtime.WithOutgoingTrailerMatcher(none),
		// Otherwise a form-typed POST, which is what curl -d sends, can be taken for another method.
		runtime.WithDisablePathLengthFallback(),
		// An escaped slash belongs to its path value.
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptSlash),
	)

	subscriptions, matcher := queryConn{services.Subscriptions}, queryConn{services.Matcher}
	dispatcher, audit := queryConn{services.Dispatcher}, queryConn{services.Audit}
	return mux, errors.Join(
		postriderv1.RegisterWorkspaceServiceHandlerClient(ctx, mux, postriderv1.NewWorkspaceServiceClient(subscriptions)),
		postriderv1.RegisterErasureServiceHandlerClient(ctx, mux, postriderv1.NewErasureServiceClient(subscriptions)),
		postriderv1.RegisterEventErasureServiceHandlerClient(ctx, mux, postriderv1.NewEventErasureServiceClient(dispatcher)),
		postriderv1.RegisterKeyServiceHandlerClient(ctx, mux, postriderv1.NewKeyServiceClient(subscriptions)),
		postriderv1.RegisterSigningKeyServiceHandlerClient(ctx, mux, postriderv1.NewSigningKeyServiceClient(subscriptions)),
		postriderv1.RegisterSessionServiceHandlerClient(ctx, mux, postriderv1.NewSessionServiceClient(subscriptions)),
		postriderv1.RegisterAccountServiceHandlerClient(ctx, mux, postriderv1.NewAccountServiceClient(subscriptions)),
		postriderv1.RegisterLimitServiceHandlerClient(ctx, mux, postriderv1.NewLimitServiceClient(subscriptions)),
		postriderv1.RegisterWebhookServiceHandlerClient(ctx, mux, postriderv1.NewWebhookServiceClient(subscriptions)),
		postriderv1.RegisterRotationServiceHandlerClient(ctx, mux, postriderv1.NewRotationServiceClient(subscriptions)),
		postriderv1.RegisterEventTypeServiceHandlerClient(ctx, mux, postriderv1.NewEventTypeServiceClient(subscriptions)),
		postriderv1.RegisterReceiverServiceHandlerClient(ctx, mux, postriderv1.NewReceiverServiceClient(dispatcher)),
		postriderv1.RegisterPullServiceHandlerClient(ctx, mux, postriderv1.NewPullServiceClient(dispatcher)),
		postriderv1.RegisterIncidentServiceHandlerClient(ctx, mux, postriderv1.NewIncidentServiceClient(audit)),
		postriderv1.RegisterSavedSearchServiceHandlerClient(ctx, mux, postriderv1.NewSavedSearchServiceClient(subscriptions)),
		postriderv1.RegisterImportServiceHandlerClient(ctx, mux, postriderv1.NewImportServiceClient(subscriptions)),
		postriderv1.RegisterBacklogServiceHandlerClient(ctx, mux, postriderv1.NewBacklogServiceClient(matcher)),
		postriderv1.RegisterFilterServiceHandlerClient(ctx, mux, postriderv1.NewFilterServiceClient(matcher)),
		postriderv1.RegisterWatchlistServiceHandlerClient(ctx, mux, postriderv1.NewWatchlistServiceClient(matcher)),
		postriderv1.RegisterEndpointServiceHandlerClient(ctx, mux, postriderv1.NewEndpointServiceClient(subscriptions)),
		postriderv1.RegisterParcelServiceHandlerClient(ctx, mux, postriderv1.NewParcelServiceClient(subscriptions)),
		postriderv1.RegisterEndpointActivityServiceHandlerClient(ctx, mux, postriderv1.NewEndpointActivityServiceClient(dispatcher)),
		postriderv1.RegisterDeliveryServiceHandlerClient(ctx, mux, postriderv1.NewDeliveryServiceClient(dispatcher)),
		postriderv1.RegisterAuditServiceHandlerClient(ctx, mux, postriderv1.NewAuditServiceClient(audit)),
		postriderv1.RegisterMetricsServiceHandlerClient(ctx, mux, postriderv1.NewMetricsServiceClient(audit)),
		// The mux tries the last route first, so the busiest goes here.
		postriderv1.RegisterPublishServiceHandlerClient(ctx, mux, postriderv1.NewPublishServiceClient(matcher)),
	)
}

// prepareRequest hands a generated handler only what the API reads of a request.
func (a *api) prepareRequest(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		if probe, ok := w.(*routeProbe); ok {
			probe.matched = true
			return
		}
		header, refusal := forwardedHeaders(r.Header)
		if refusal = cmp.Or(refusal, admit.BadKey(r)); refusal != nil {
			admit.RefuseUnread(w, r, refusal)
			return
		}
		buffer := a.takeBuffer()
		defer a.returnBuffer(buffer)
		if refusal := readBody(r, buffer); refusal != nil {
			admit.RefuseUnread(w, r, refusal)
			return
		}
		ctx, refusal := withQuery(r)
		if refusal != nil {
			problem.Write(w, refusal)
			return
		}
		// A fresh request leaves grpc-gateway no Grpc-Timeout, TE, X-Forwarded-* or form to act on.
		bare := http.Request{
			Method: r.Method,
			URL:    &url.URL{Path: r.URL.Path},
			Header: header,
			Body:   &body{Buffer: buffer, path: path},
		}
		next(w, bare.WithContext(a.withOrigin(ctx, r)), path)
	}
}

func (a *api) writeSuccessStatus(ctx context.Context, w http.ResponseWriter, _ proto.Message) error {
	method, _ := runtime.RPCMethod(ctx)
	status, ok := a.statuses.Load(method)
	if !ok {
		status = proto.GetExtension(auth.Method(method).Options(), postriderv1.E_SuccessStatus)
		a.statuses.Store(method, status)
	}
	if status := status.(int32); status != 0 {
		w.WriteHeader(int(status))
	}
	return nil
}

// A portal link comes from its service as a path, since only the gateway knows its own address.
type originKey struct{}

func (a *api) withOrigin(ctx context.Context, r *http.Request) context.Context {
	if !strings.HasSuffix(r.URL.Path, "/portal-links") {
		return ctx
	}
	return context.WithValue(ctx, originKey{}, a.public.Of(r))
}

func completeLink(ctx context.Context, _ http.ResponseWriter, reply proto.Message) error {
	if link, ok := reply.(*postriderv1.PortalLink); ok {
		origin, _ := ctx.Value(originKey{}).(string)
		link.Url = origin + link.GetUrl()
	}
	return nil
}
