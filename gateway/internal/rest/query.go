package rest

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/apijson"
	"github.com/postrider-dev/postrider/internal/fault"
)

// The query goes around grpc-gateway's parser, which ignores unknown
// parameters and can only be replaced for the whole process.
type queryKey struct{}

// withQuery returns the request's context, carrying its query to queryConn.
func withQuery(r *http.Request) (context.Context, *fault.Error) {
	if r.URL.RawQuery == "" {
		return r.Context(), nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fault.Invalid("the query is malformed (%v); percent-encode its values", err)
	}
	if len(query) > 0 && r.Method != http.MethodGet && r.Method != http.MethodDelete {
		first := slices.Min(slices.Collect(maps.Keys(query)))
		return nil, fault.Invalid("%.100q: unknown query parameter; a %s takes its fields in the JSON body", first, r.Method)
	}
	return context.WithValue(r.Context(), queryKey{}, query), nil
}

// queryConn adds the query to a request on its way to a service.
type queryConn struct{ grpc.ClientConnInterface }

func (c queryConn) Invoke(ctx context.Context, method string, req, reply any, options ...grpc.CallOption) error {
	if query, ok := ctx.Value(queryKey{}).(url.Values); ok {
		if err := apijson.MergeQuery(query, req.(proto.Message)); err != nil {
			return err
		}
	}
	return c.ClientConnInterface.Invoke(ctx, method, req, reply, options...)
}
