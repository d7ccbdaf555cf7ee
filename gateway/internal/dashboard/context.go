package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/grpc/metadata"

	"github.com/postrider-dev/postrider/gateway/internal/problem"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/portal"
	"github.com/postrider-dev/postrider/internal/service"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// handler answers a request, or returns an error to be shown in place of the page.
type handler func(*requestContext) error

// requestContext holds the state of one request. Its exported fields and methods are for the templates.
type requestContext struct {
	*dashboard
	w http.ResponseWriter
	r *http.Request
	// ctx carries the visitor's credentials to the services.
	ctx   context.Context
	token string

	// Account is nil until the visitor is known.
	Account *postriderv1.Account
	Form    form
	Portal  portal.Settings
}

// anonymous serves a page that needs no session.
func (d *dashboard) anonymous(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rc := &requestContext{dashboard: d, w: w, r: r, ctx: r.Context(), Form: form{Values: r.URL.Query()}}
		rc.addHeader(service.RequestIDHeader, r.Header.Get(service.RequestIDHeader))
		if err := rc.readPortal(); err != nil {
			rc.showError(err)
		} else if err := handle(rc); err != nil {
			rc.showError(err)
		}
	})
}

// addHeader adds a header to the request's later gRPC calls.
func (rc *requestContext) addHeader(name, value string) {
	rc.ctx = metadata.AppendToOutgoingContext(rc.ctx, name, value)
}

// id returns the record id in the path.
func (rc *requestContext) id() string { return rc.r.PathValue("id") }

// Base is the path of the workspace's pages. It names the workspace, so that a form left open in one tab cannot act in another's.
func (rc *requestContext) Base() string { return Root + "/w/" + rc.Account.GetWorkspaceId() }

// WorkspaceName is the workspace's name, or its id if it has none.
func (rc *requestContext) WorkspaceName() string {
	return cmp.Or(strings.TrimSpace(rc.Account.GetWorkspaceName()), rc.Account.GetWorkspaceId())
}

// Origin is the address at which the visitor reaches the API.
func (rc *requestContext) Origin() string { return rc.public.Of(rc.r) }

// May reports whether the visitor has a scope. It only chooses what to offer.
func (rc *requestContext) May(scope string) bool {
	return slices.Contains(rc.Account.GetScopes(), scope)
}

// MayEdit reports whether the visitor may change endpoints and deliveries.
func (rc *requestContext) MayEdit() bool { return rc.May(auth.WriteWebhooks) }

// MayRetry reports whether the visitor may test, retry and recover, which support may without MayEdit.
func (rc *requestContext) MayRetry() bool { return rc.Account.GetMayRetry() || rc.MayEdit() }

// IsAdmin reports whether the visitor may do all that the operator key may. A service of an earlier release names no role.
func (rc *requestContext) IsAdmin() bool { return rc.Account.GetOperator() && rc.MayEdit() }

// errNotAdmin refuses a page that is only a form which the services would refuse.
var errNotAdmin = fault.New(fault.ScopeMissing, "this page is for admins")

func (rc *requestContext) redirect(path string) error {
	http.Redirect(rc.w, rc.r, path, http.StatusSeeOther)
	return nil
}

// finish ends an action. It goes on to a path in the workspace, or else shows the page again with the refusal and the input.
func (rc *requestContext) finish(err error, path string, redisplay handler) error {
	if err == nil {
		return rc.redirect(rc.Base() + path)
	}
	return rc.showRefusal(err, redisplay)
}

func (rc *requestContext) showRefusal(err error, redisplay handler) error {
	if rc.Form.refusal = rc.toFault(err); rc.Form.refusal.Code == fault.Unauthenticated {
		return err
	}
	return redisplay(rc)
}

func (rc *requestContext) toFault(err error) *fault.Error {
	return problem.From(err, rc.log, zap.String("page", rc.r.Pattern), zap.String("request_id", rc.r.Header.Get(service.RequestIDHeader)))
}

func (rc *requestContext) showError(err error) {
	rc.Form.refusal = rc.toFault(err)
	page := "error"
	if rc.Form.refusal.Code == fault.Unauthenticated {
		page, rc.Account = "sign-in", nil
	}
	if err := rc.render(page, nil); err != nil {
		rc.log.Error("a page could not be written", zap.Error(err))
		http.Error(rc.w, "internal error", http.StatusInternalServerError)
	}
}

func endpointPath(id string) string { return "/endpoints/" + url.PathEscape(id) }

func deliveryPath(id string) string { return "/deliveries/" + url.PathEscape(id) }

func isRefusal(err error, code fault.Code) bool {
	refusal, ok := fault.From(err)
	return ok && refusal.Code == code
}

// section is a tab of the navigation.
type section struct {
	Label, Path string
	Current     bool
}

// Sections returns those that the visitor may open: a workspace's, or outside any the operator's.
func (rc *requestContext) Sections() []section {
	if rc.Account.GetWorkspaceId() != "" {
		return rc.workspaceSections()
	}
	return rc.operatorSections()
}

func (rc *requestContext) operatorSections() (sections []section) {
	for _, s := range []struct {
		label, path string
		shown       bool
	}{
		{"Workspaces", "/workspaces", true},
		{"Keys", "/keys", true},
		{"Signing keys", "/signing-keys", true},
		{"Audit trail", "/audit", true},
		{"Export", "/export", rc.IsAdmin()},
		{"Erase", "/erase", rc.IsAdmin()},
	} {
		if path := Root + s.path; s.shown && rc.Account.GetOperator() {
			sections = append(sections, section{s.label, path, strings.HasPrefix(rc.r.URL.Path, path)})
		}
	}
	return sections
}

func (rc *requestContext) workspaceSections() (sections []section) {
	here := strings.Replace(rc.r.URL.Path, "/new-endpoint", "/endpoints", 1)
	for _, s := range []struct{ label, path, scope string }{
		{"Endpoints", "/endpoints", auth.ReadWebhooks},
		{"Deliveries", "/deliveries", auth.ReadWebhooks},
		{"Metrics", "/metrics", auth.ReadWebhooks},
		{"Incidents", "/incidents", auth.ReadWebhooks},
		{"Saved searches", "/searches", auth.ReadWebhooks},
		{"Watches", "/watches", auth.ReadWatchlists},
		{"Audit trail", "/audit", auth.ReadWebhooks},
	} {
		if path := rc.Base() + s.path; rc.May(s.scope) && rc.Portal.Shows(s.path[1:]) {
			sections = append(sections, section{s.label, path, strings.HasPrefix(here, path)})
		}
	}
	if path := rc.Base() + "/metadata"; rc.Account.GetOperator() {
		sections = append(sections, section{"Metadata", path, here == path})
	}
	if path := rc.Base() + "/erase"; rc.IsAdmin() {
		sections = append(sections, section{"Erase", path, here == path})
	}
	return sections
}
