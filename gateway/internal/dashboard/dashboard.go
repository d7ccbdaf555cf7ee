// Package dashboard owns the pages at /dashboard. They make the same gRPC calls as the JSON routes, with the
// visitor's session as the key, so the services decide everything that a visitor may see and do.
package dashboard

import (
	"embed"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/gateway/internal/backend"
	"github.com/postrider-dev/postrider/gateway/internal/origin"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/portal"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Root is the path under which every page is.
const Root = "/dashboard"

const assetCaching = "max-age=300"

//go:embed assets
var assets embed.FS

type dashboard struct {
	portals *portal.Source
	public  origin.Public
	now     func() time.Time
	log     *zap.Logger
	// optionalTimeout is how long a page waits for a part that it can do without.
	optionalTimeout time.Duration
	pages           pages

	accounts   postriderv1.AccountServiceClient
	sessions   postriderv1.SessionServiceClient
	workspaces postriderv1.WorkspaceServiceClient
	limits     postriderv1.LimitServiceClient
	webhooks   postriderv1.WebhookServiceClient
	rotations  postriderv1.RotationServiceClient
	eventTypes postriderv1.EventTypeServiceClient
	searches   postriderv1.SavedSearchServiceClient
	filters    postriderv1.FilterServiceClient
	watches    postriderv1.WatchlistServiceClient
	deliveries postriderv1.DeliveryServiceClient
	receivers  postriderv1.ReceiverServiceClient
	metrics    postriderv1.MetricsServiceClient
	incidents  postriderv1.IncidentServiceClient
	audit      postriderv1.AuditServiceClient

	keys          postriderv1.KeyServiceClient
	signingKeys   postriderv1.SigningKeyServiceClient
	imports       postriderv1.ImportServiceClient
	erasures      postriderv1.ErasureServiceClient
	eventErasures postriderv1.EventErasureServiceClient
}

// New returns the handler for Root and everything under it.
func New(services *backend.Services, portals *portal.Source, public origin.Public, callTimeout time.Duration, now func() time.Time, log *zap.Logger) (http.Handler, error) {
	pages, err := parsePages(now)
	if err != nil {
		return nil, err
	}
	d := &dashboard{
		portals: portals, public: public, now: now, log: log, pages: pages, optionalTimeout: callTimeout * 3 / 10,
		accounts:   postriderv1.NewAccountServiceClient(services.Subscriptions),
		sessions:   postriderv1.NewSessionServiceClient(services.Subscriptions),
		workspaces: postriderv1.NewWorkspaceServiceClient(services.Subscriptions),
		limits:     postriderv1.NewLimitServiceClient(services.Subscriptions),
		webhooks:   postriderv1.NewWebhookServiceClient(services.Subscriptions),
		rotations:  postriderv1.NewRotationServiceClient(services.Subscriptions),
		eventTypes: postriderv1.NewEventTypeServiceClient(services.Subscriptions),
		searches:   postriderv1.NewSavedSearchServiceClient(services.Subscriptions),
		filters:    postriderv1.NewFilterServiceClient(services.Matcher),
		watches:    postriderv1.NewWatchlistServiceClient(services.Matcher),
		deliveries: postriderv1.NewDeliveryServiceClient(services.Dispatcher),
		receivers:  postriderv1.NewReceiverServiceClient(services.Dispatcher),
		metrics:    postriderv1.NewMetricsServiceClient(services.Audit),
		incidents:  postriderv1.NewIncidentServiceClient(services.Audit),
		audit:      postriderv1.NewAuditServiceClient(services.Audit),

		keys:          postriderv1.NewKeyServiceClient(services.Subscriptions),
		signingKeys:   postriderv1.NewSigningKeyServiceClient(services.Subscriptions),
		imports:       postriderv1.NewImportServiceClient(services.Subscriptions),
		erasures:      postriderv1.NewErasureServiceClient(services.Subscriptions),
		eventErasures: postriderv1.NewEventErasureServiceClient(services.Dispatcher),
	}

	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(d.anonymous(func(*requestContext) error { return errCSRF }))
	if public != "" {
		if err := sameOrigin.AddTrustedOrigin(string(public)); err != nil {
			return nil, err
		}
	}
	routes := sameOrigin.Handler(d.routes())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy(portal.Settings{}))
		w.Header().Set("Referrer-Policy", "same-origin")
		routes.ServeHTTP(w, r)
	}), nil
}

func (d *dashboard) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+Root+"/assets/{name}", serveAsset)
	mux.Handle("GET "+logoPath, d.anonymous((*requestContext).serveLogo))
	mux.Handle("GET "+themePath, d.anonymous((*requestContext).serveTheme))
	mux.Handle("GET "+Root+"/enter", d.anonymous((*requestContext).redeemLink))
	mux.Handle("GET "+Root+"/sign-in", d.anonymous((*requestContext).showSignIn))
	mux.Handle("POST "+Root+"/sign-in", d.anonymous((*requestContext).signIn))
	mux.Handle("/", d.anonymous(func(*requestContext) error { return errNoPage }))

	const get, post, workspace = "GET " + Root, "POST " + Root, "/w/{workspace}"
	for route, handle := range map[string]handler{
		get:                 (*requestContext).goHome,
		get + "/{$}":        (*requestContext).goHome,
		get + workspace:     (*requestContext).goHome,
		post + "/sign-out":  (*requestContext).signOut,
		get + "/workspaces": (*requestContext).showWorkspaces,

		get + "/keys":              (*requestContext).showKeys,
		post + "/keys":             (*requestContext).createKey,
		post + "/keys/{id}/revoke": (*requestContext).revokeKey,
		get + "/export":            (*requestContext).showExport,
		post + "/export":           (*requestContext).downloadExport,
		get + "/audit":             (*requestContext).showOperatorAudit,

		get + "/erase":                  (*requestContext).showErase,
		post + "/erase":                 (*requestContext).eraseEvents,
		get + workspace + "/erase":      (*requestContext).showErase,
		post + workspace + "/erase":     (*requestContext).eraseEvents,
		get + "/workspaces/{id}/erase":  (*requestContext).showEraseWorkspace,
		post + "/workspaces/{id}/erase": (*requestContext).eraseWorkspace,
		get + "/erasures/{id}":          (*requestContext).showErasure,

		get + "/signing-keys":              (*requestContext).showSigningKeys,
		post + "/signing-keys":             (*requestContext).createSigningKey,
		post + "/signing-keys/{id}/delete": (*requestContext).deleteSigningKey,

		get + workspace + "/metadata":  (*requestContext).showMetadata,
		post + workspace + "/metadata": (*requestContext).saveMetadata,

		get + workspace + "/endpoints":               (*requestContext).showEndpoints,
		get + workspace + "/new-endpoint":            (*requestContext).showNewEndpoint,
		post + workspace + "/new-endpoint":           (*requestContext).createEndpoint,
		get + workspace + "/endpoints/{id}":          (*requestContext).showEndpoint,
		get + workspace + "/endpoints/{id}/edit":     (*requestContext).showEditEndpoint,
		post + workspace + "/endpoints/{id}/edit":    (*requestContext).editEndpoint,
		post + workspace + "/endpoints/{id}/pause":   (*requestContext).pauseEndpoint,
		post + workspace + "/endpoints/{id}/resume":  (*requestContext).resumeEndpoint,
		post + workspace + "/endpoints/{id}/delete":  (*requestContext).deleteEndpoint,
		post + workspace + "/endpoints/{id}/test":    (*requestContext).sendTest,
		post + workspace + "/endpoints/{id}/recover": (*requestContext).recoverEndpoint,

		post + workspace + "/endpoints/{id}/end-cooldown": (*requestContext).endCooldown,

		get + workspace + "/endpoints/{id}/rotation":           (*requestContext).showRotation,
		post + workspace + "/endpoints/{id}/rotation":          (*requestContext).prepareRotation,
		post + workspace + "/endpoints/{id}/rotation/activate": (*requestContext).activateRotation,
		post + workspace + "/endpoints/{id}/rotation/cancel":   (*requestContext).cancelRotation,

		get + workspace + "/deliveries":               (*requestContext).showDeliveries,
		get + workspace + "/deliveries/{id}":          (*requestContext).showDelivery,
		post + workspace + "/deliveries/{id}/retry":   (*requestContext).retryDelivery,
		post + workspace + "/deliveries/{id}/hurry":   (*requestContext).sendDeliveryNow,
		post + workspace + "/deliveries/{id}/resend":  (*requestContext).resendDelivery,
		post + workspace + "/deliveries/{id}/cancel":  (*requestContext).cancelDelivery,
		post + workspace + "/deliveries/{id}/resolve": (*requestContext).resolveDelivery,

		get + workspace + "/metrics":                     (*requestContext).showMetrics,
		get + workspace + "/incidents":                   (*requestContext).showIncidents,
		post + workspace + "/incidents/{id}/acknowledge": (*requestContext).acknowledgeIncident,
		get + workspace + "/audit":                       (*requestContext).showAudit,

		get + workspace + "/searches":              (*requestContext).showSearches,
		post + workspace + "/searches":             (*requestContext).saveSearch,
		post + workspace + "/searches/{id}/delete": (*requestContext).deleteSearch,
		get + workspace + "/watches":               (*requestContext).showWatches,
		post + workspace + "/watches":              (*requestContext).createWatch,
		post + workspace + "/watches/{id}":         (*requestContext).changeWatch,
		post + workspace + "/watches/{id}/delete":  (*requestContext).deleteWatch,
	} {
		mux.Handle(route, d.signedIn(handle))
	}
	return mux
}

var errNoPage = fault.New(fault.NotFound, "there is no page at this address")

func serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", assetCaching)
	http.ServeFileFS(w, r, assets, "assets/"+r.PathValue("name"))
}
