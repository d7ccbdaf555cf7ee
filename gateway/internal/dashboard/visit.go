package dashboard

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/grpc/metadata"

	"github.com/postrider-dev/postrider/gateway/internal/problem"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/service"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// handler answers a visit, or returns an error to be shown in place of the page.
type handler func(*visit) error

// visit is one request. Its exported fields and methods are for the templates.
type visit struct {
	*dashboard
	w http.ResponseWriter
	r *http.Request
	// ctx carries the visitor's credentials to the services.
	ctx   context.Context
	token string

	// Account is nil until the visitor is known.
	Account *postriderv1.Account
	Form    form
}

// open serves a page that needs no session.
func (d *dashboard) open(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{dashboard: d, w: w, r: r, ctx: r.Context(), Form: form{Values: r.URL.Query()}}
		v.send(service.RequestIDHeader, r.Header.Get(service.RequestIDHeader))
		if err := handle(v); err != nil {
			v.showError(err)
		}
	})
}

// send adds a header to the visit's later calls.
func (v *visit) send(name, value string) {
	v.ctx = metadata.AppendToOutgoingContext(v.ctx, name, value)
}

// id is that of the record which the path names.
func (v *visit) id() string { return v.r.PathValue("id") }

// Base is the path of the workspace's pages. It names the workspace, so that a form left open in one tab cannot act in another's.
func (v *visit) Base() string { return Root + "/w/" + v.Account.GetWorkspaceId() }

// May reports whether the visitor has a scope. It only chooses what to offer.
func (v *visit) May(scope string) bool { return slices.Contains(v.Account.GetScopes(), scope) }

// MayEdit reports whether the visitor may change endpoints and deliveries.
func (v *visit) MayEdit() bool { return v.May(auth.WriteWebhooks) }

// PageAt returns the link to the same list at another offset.
func (v *visit) PageAt(offset string) string {
	query := v.r.URL.Query()
	query.Del("done")
	query.Set("offset", offset)
	return "?" + query.Encode()
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}

// finish ends an action. It goes on to a path in the workspace, or else shows the page again with the refusal and the input.
func (v *visit) finish(err error, path string, again handler) error {
	if err == nil {
		return v.redirect(v.Base() + path)
	}
	return v.refuse(err, again)
}

func (v *visit) refuse(err error, again handler) error {
	if v.Form.refusal = v.explain(err); v.Form.refusal.Code == fault.Unauthenticated {
		return err
	}
	return again(v)
}

func (v *visit) explain(err error) *fault.Error {
	return problem.From(err, v.log, zap.String("page", v.r.Pattern), zap.String("request_id", v.r.Header.Get(service.RequestIDHeader)))
}

func (v *visit) showError(err error) {
	v.Form.refusal = v.explain(err)
	page := "error"
	if v.Form.refusal.Code == fault.Unauthenticated {
		page, v.Account = "sign-in", nil
	}
	if err := v.render(page, nil); err != nil {
		v.log.Error("a page could not be written", zap.Error(err))
		http.Error(v.w, "internal error", http.StatusInternalServerError)
	}
}

func endpointPath(id string) string { return "/endpoints/" + url.PathEscape(id) }

func deliveryPath(id string) string { return "/deliveries/" + url.PathEscape(id) }

func isRefusal(err error, code fault.Code) bool {
	refusal, ok := fault.From(err)
	return ok && refusal.Code == code
}
