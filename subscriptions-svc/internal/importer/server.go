// Package importer owns the operator's import and export routes, and the shapes that they share.
package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/request"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/endpoint"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/search"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/signingkey"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/webhook"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

const (
	maxItems = 1000
	// Each workspace takes several statements, while other changes wait.
	maxWorkspaces = 100
)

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
	others := len(req.GetWorkspaces()) + len(req.GetSigningKeys())
	switch n := len(req.GetSubscriptions()); {
	case n+others == 0, n > maxItems:
		return nil, fault.Invalid("subscriptions: must have 1 to %d items, and has %d", maxItems, n)
	case len(req.GetWorkspaces()) > maxWorkspaces:
		return nil, fault.Invalid("workspaces: must have at most %d items, and has %d", maxWorkspaces, len(req.GetWorkspaces()))
	}
	var reply postriderv1.ImportSubscriptionsResponse
	importAll := func(ctx context.Context) (err error) {
		if err := s.importWorkspaces(ctx, req.GetWorkspaces()); err != nil {
			return err
		}
		if err := s.SigningKeys.Import(ctx, req.GetSigningKeys()); err != nil {
			return err
		}
		reply.Ids, err = s.importSubscriptions(ctx, req)
		return err
	}
	if others == 0 && !slices.ContainsFunc(req.GetSubscriptions(), (*postriderv1.ImportedSubscription).GetSecretsOmitted) {
		return &reply, importAll(ctx)
	}
	// The feed's head keeps what is read here from changing. A dry run stores the workspaces too, since its subscriptions need them.
	return &reply, feed.Create(ctx, s.DB, 0, func(ctx context.Context, _ int64) error {
		if req.GetDryRun() {
			return s.undoing(ctx, importAll)
		}
		return importAll(ctx)
	})
}

// undoing runs work and takes its writes back. The transaction goes on, since it may also store an idempotent reply.
func (s *Server) undoing(ctx context.Context, work func(context.Context) error) error {
	if _, err := s.DB.Exec(ctx, `SAVEPOINT dry_run`); err != nil {
		return fmt.Errorf("begin a dry run: %w", err)
	}
	if err := work(ctx); err != nil {
		return err
	}
	if _, err := s.DB.Exec(ctx, `ROLLBACK TO SAVEPOINT dry_run`); err != nil {
		return fmt.Errorf("undo a dry run: %w", err)
	}
	return nil
}

func (s *Server) importWorkspaces(ctx context.Context, workspaces []*postriderv1.ImportedWorkspace) error {
	indexOf := map[string]int{}
	for i, in := range workspaces {
		err := s.validator.Check(&postriderv1.CreateWorkspaceRequest{Id: &in.Id, Name: in.GetName(), Quota: in.GetQuota(), ContactEmail: in.ContactEmail})
		if earlier, ok := indexOf[in.GetId()]; ok {
			err = fault.Invalid("id: item %d is %s too; drop one", earlier, in.GetId())
		} else if err == nil {
			indexOf[in.GetId()], err = i, s.Workspaces.Import(ctx, in, s.Now())
		}
		if refusal, ok := fault.From(err); ok {
			return fault.New(refusal.Code, "workspaces[%d].%s", i, refusal.Detail)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) importSubscriptions(ctx context.Context, req *postriderv1.ImportSubscriptionsRequest) ([]string, error) {
	if len(req.GetSubscriptions()) == 0 {
		return nil, nil
	}
	refusals, err := s.Subscriptions.RestoreSecrets(ctx, req.GetSubscriptions())
	if err != nil {
		return nil, err
	}
	items := make([]subscription.Item, len(req.GetSubscriptions()))
	for i, in := range req.GetSubscriptions() {
		item := subscription.Item{
			WorkspaceID:    in.GetWorkspaceId(),
			ID:             in.Id,
			Secret:         in.Secret,
			PrivateKey:     in.PrivateKey,
			Unsigned:       in.GetUnsigned(),
			Previous:       in.GetPreviousKey(),
			Restored:       slices.ContainsFunc(req.GetWorkspaces(), func(w *postriderv1.ImportedWorkspace) bool { return w.GetId() == in.GetWorkspaceId() }),
			Enabled:        in.Enabled,
			DisabledReason: in.GetDisabledReason(),
		}
		if in.GetCreatedAt() != nil {
			item.CreatedAt = new(in.GetCreatedAt().AsTime())
		}
		item.Draft, err = s.draft(in)
		item.Err = cmp.Or(refusals[i], err)
		items[i] = item
	}
	return s.Subscriptions.Import(ctx, auth.CallerOf(ctx), items, req.GetDryRun())
}

// draft reads an item as the body of the route whose fields it has, and holds it to that route's limits.
// Any item may also have the settings that PATCH /v1/webhooks/{id} can give it.
func (s *Server) draft(in *postriderv1.ImportedSubscription) (subscription.Draft, error) {
	ofWebhook := firstSet(in, "url", "filter")
	ofSearch := firstSet(in, "name", "prefilter", "webhook_url")
	ofEndpoint := firstSet(in, "event_types", "filter_kind", "filter_value")
	// The other two routes want a URL, for which a destination stands in.
	target := cmp.Or(in.GetUrl(), in.GetWebhookUrl(), in.GetDestination().GetType())
	matching := subscription.Draft{Events: in.GetEvents(), Filter: in.GetFilter()}
	var err error
	switch {
	case in.GetUnreadable() != "":
		err = fault.Invalid("%s", in.GetUnreadable())
	case ofEndpoint != "":
		body := &postriderv1.CreateEndpointRequest{Url: target, EventTypes: in.GetEventTypes(), FilterKind: in.GetFilterKind(), FilterValue: in.GetFilterValue()}
		if other := cmp.Or(ofSearch, firstSet(in, "events", "filter")); other != "" {
			err = fault.Invalid("%s: an endpoint of /api/v1, which %s makes this, has no such field; use the fields of one", other, ofEndpoint)
		} else if err = s.validator.Check(body); err == nil {
			matching, err = endpoint.Draft(body)
		}
	case ofWebhook != "" && ofSearch != "":
		err = fault.Invalid("%s: it belongs to a webhook, and %s to a saved search; use the fields of one", ofWebhook, ofSearch)
	case ofSearch != "":
		body := &postriderv1.SaveSearchRequest{Name: in.GetName(), Prefilter: in.GetPrefilter(), WebhookUrl: target, Events: in.GetEvents()}
		matching, err = search.Draft(body), s.validator.Check(body)
	}
	if err != nil {
		return subscription.Draft{}, err
	}
	body := &postriderv1.CreateWebhookRequest{
		Url: cmp.Or(in.GetUrl(), in.GetWebhookUrl()), Events: matching.Events, Filter: matching.Filter, Description: in.Description, Headers: in.GetHeaders(),
		RateLimit: in.RateLimit, MaxConcurrency: in.MaxConcurrency, Signature: in.Signature,
		Destination: in.GetDestination(), Auth: in.GetAuth(), Tls: in.GetTls(), Ordering: in.Ordering, Body: in.GetBody(),
	}
	draft := webhook.Draft(body)
	draft.Name, draft.Area = matching.Name, matching.Area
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
