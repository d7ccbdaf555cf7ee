package importer

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/search"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/webhook"
)

// draft reads an item as the body of the route whose fields it has.
func (s *Server) draft(ctx context.Context, in *postriderv1.ImportedSubscription) (subscription.Draft, error) {
	ofWebhook := firstSet(in, "url", "filter", "description", "headers", "rate_limit", "max_concurrency", "signature")
	ofSearch := firstSet(in, "name", "prefilter", "webhook_url")
	switch {
	case ofWebhook != "" && ofSearch != "":
		return subscription.Draft{}, fault.Invalid("%s: it belongs to a webhook, and %s to a saved search; use the fields of one", ofWebhook, ofSearch)
	case ofSearch != "":
		body := &postriderv1.SaveSearchRequest{
			Name: in.GetName(), Prefilter: in.GetPrefilter(), WebhookUrl: in.GetWebhookUrl(), Events: in.GetEvents(),
		}
		return search.Draft(body), s.check(ctx, postriderv1.SavedSearchService_SaveSearch_FullMethodName, body)
	}
	body := &postriderv1.CreateWebhookRequest{
		Url: in.GetUrl(), Events: in.GetEvents(), Filter: in.GetFilter(), Description: in.Description, Headers: in.GetHeaders(),
		RateLimit: in.RateLimit, MaxConcurrency: in.MaxConcurrency, Signature: in.Signature,
	}
	// An unsigned subscription's record says so, though it could not be created that way.
	if in.GetUnsigned() && in.GetSignature() == string(subscription.Unsigned) {
		body.Signature = nil
	}
	return webhook.Draft(body), s.check(ctx, postriderv1.WebhookService_CreateWebhook_FullMethodName, body)
}

// check holds a body to the limits of its own route, so that they are stated once.
func (s *Server) check(ctx context.Context, method string, body any) error {
	pass := func(_ context.Context, body any) (any, error) { return body, nil }
	_, err := s.checks(ctx, body, &grpc.UnaryServerInfo{FullMethod: method}, pass)
	return err
}

func firstSet(in *postriderv1.ImportedSubscription, names ...protoreflect.Name) protoreflect.Name {
	message := in.ProtoReflect()
	for _, name := range names {
		if message.Has(message.Descriptor().Fields().ByName(name)) {
			return name
		}
	}
	return ""
}
