package rest

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/protobuf/proto"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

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
