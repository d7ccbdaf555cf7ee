package importer

import (
	"cmp"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/endpoint"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/search"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/webhook"
)

// draft reads an item as the body of the route whose fields it has, and holds it to that route's limits.
func (s *Server) draft(in *postriderv1.ImportedSubscription) (subscription.Draft, error) {
	ofWebhook := firstSet(in, "url", "filter", "description", "headers", "rate_limit", "max_concurrency", "signature")
	ofSearch := firstSet(in, "name", "prefilter", "webhook_url")
	ofEndpoint := firstSet(in, "event_types", "filter_kind", "filter_value")
	switch {
	case in.GetUnreadable() != "":
		return subscription.Draft{}, fault.Invalid("%s", in.GetUnreadable())
	case ofEndpoint != "":
		if other := cmp.Or(ofSearch, firstSet(in, "events", "filter", "headers", "rate_limit", "max_concurrency", "signature")); other != "" {
			return subscription.Draft{}, fault.Invalid("%s: an endpoint of /api/v1, which %s makes this, has no such field; use the fields of one", other, ofEndpoint)
		}
		body := &postriderv1.CreateEndpointRequest{
			Url: in.GetUrl(), EventTypes: in.GetEventTypes(), FilterKind: in.GetFilterKind(), FilterValue: in.GetFilterValue(), Description: in.Description,
		}
		if err := s.validator.Check(body); err != nil {
			return subscription.Draft{}, err
		}
		return endpoint.Draft(body)
	case ofWebhook != "" && ofSearch != "":
		return subscription.Draft{}, fault.Invalid("%s: it belongs to a webhook, and %s to a saved search; use the fields of one", ofWebhook, ofSearch)
	case ofSearch != "":
		body := &postriderv1.SaveSearchRequest{
			Name: in.GetName(), Prefilter: in.GetPrefilter(), WebhookUrl: in.GetWebhookUrl(), Events: in.GetEvents(),
		}
		return search.Draft(body), s.validator.Check(body)
	}
	body := &postriderv1.CreateWebhookRequest{
		Url: in.GetUrl(), Events: in.GetEvents(), Filter: in.GetFilter(), Description: in.Description, Headers: in.GetHeaders(),
		RateLimit: in.RateLimit, MaxConcurrency: in.MaxConcurrency, Signature: in.Signature,
	}
	// An unsigned subscription's record says so, though it could not be created that way.
	if in.GetUnsigned() && in.GetSignature() == string(subscription.Unsigned) {
		body.Signature = nil
	}
	return webhook.Draft(body), s.validator.Check(body)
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
