// Package importer owns the operator's import route, and the body shapes that it takes.
package importer

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/request"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/endpoint"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/search"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/signingkey"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/webhook"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

const maxItems = 1000

// Deps are the stores that are imported into and exported from. They all use DB.
type Deps struct {
	DB            *postgres.DB
	Workspaces    *workspace.Directory
	Subscriptions *subscription.Registry
	SigningKeys   *signingkey.Store
	Now           func() time.Time
}

// Server implements postriderv1.ImportServiceServer.
type Server struct {
	postriderv1.UnimplementedImportServiceServer
	Deps

	validator *request.Validator
}

// NewServer returns a server for the stores.
func NewServer(deps Deps) (*Server, error) {
	validator, err := request.NewValidator()
	if err != nil {
		return nil, err
	}
	return &Server{Deps: deps, validator: validator}, nil
}

// ImportSubscriptions implements postriderv1.ImportServiceServer.
func (s *Server) ImportSubscriptions(ctx context.Context, req *postriderv1.ImportSubscriptionsRequest) (*postriderv1.ImportSubscriptionsResponse, error) {
	if n := len(req.GetSubscriptions()); n == 0 || n > maxItems {
		return nil, fault.Invalid("subscriptions: must have 1 to %d items, and has %d", maxItems, n)
	}
	items := make([]subscription.Item, len(req.GetSubscriptions()))
	for i, in := range req.GetSubscriptions() {
		item := subscription.Item{
			WorkspaceID:    in.GetWorkspaceId(),
			ID:             in.Id,
			Secret:         in.Secret,
			PrivateKey:     in.PrivateKey,
			Unsigned:       in.GetUnsigned(),
			Enabled:        in.Enabled,
			DisabledReason: in.GetDisabledReason(),
		}
		if in.GetCreatedAt() != nil {
			item.CreatedAt = new(in.GetCreatedAt().AsTime())
		}
		item.Draft, item.Err = s.draft(in)
		items[i] = item
	}
	ids, err := s.Subscriptions.Import(ctx, auth.CallerOf(ctx), items, req.GetDryRun())
	if err != nil {
		return nil, err
	}
	return &postriderv1.ImportSubscriptionsResponse{Ids: ids}, nil
}

// draft reads an item as the body of the route whose fields it has, and holds it to that route's limits.
func (s *Server) draft(in *postriderv1.ImportedSubscription) (subscription.Draft, error) {
	onlyOfWebhook := firstSet(in, "filter", "headers", "rate_limit", "max_concurrency", "signature",
		"destination", "auth", "tls", "ordering", "body", "keep_responses")
	ofWebhook := cmp.Or(firstSet(in, "url", "description"), onlyOfWebhook)
	ofSearch := firstSet(in, "name", "prefilter", "webhook_url")
	ofEndpoint := firstSet(in, "event_types", "filter_kind", "filter_value")
	switch {
	case in.GetUnreadable() != "":
		return subscription.Draft{}, fault.Invalid("%s", in.GetUnreadable())
	case ofEndpoint != "":
		if other := cmp.Or(ofSearch, firstSet(in, "events"), onlyOfWebhook); other != "" {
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
		Destination: in.GetDestination(), Auth: in.GetAuth(), Tls: in.GetTls(), Ordering: in.Ordering, Body: in.GetBody(),
	}
	draft := webhook.Draft(body)
	draft.KeepResponses = in.KeepResponses // left out, it stays as it is
	return draft, s.validator.Check(body)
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
