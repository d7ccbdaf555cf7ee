package dashboard

import (
	"net/url"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

var (
	errIDOrSubject = fault.Invalid("event_id: give an event's id or a subject, and not both")
	errUnconfirmed = fault.Invalid("confirm: this is not the workspace's id, so nothing was erased")
)

func (rc *requestContext) showErase() (err error) {
	var erased *postriderv1.EventErasure
	if id := rc.Form.Text("erasure"); id != "" {
		if erased, err = rc.eventErasures.GetEventErasure(rc.ctx, &postriderv1.GetEventErasureRequest{Id: id}); err != nil {
			return err
		}
	}
	return rc.renderErase(erased)
}

// renderErase takes the answer to an erasure, or nil.
func (rc *requestContext) renderErase(erased *postriderv1.EventErasure) error {
	if !rc.IsAdmin() {
		return errNotAdmin
	}
	return rc.render("erase", content{"Erased": erased})
}

// eraseEvents acts on the workspace's events, or outside any on broadcasts. It answers with a page and not a redirect,
// which would put the subject in the browser's history.
func (rc *requestContext) eraseEvents() (err error) {
	// Space around a subject is part of it.
	id, subject, broadcast := rc.Form.Text("event_id"), rc.Form.Get("subject"), rc.Account.GetWorkspaceId() == ""
	var erased *postriderv1.EventErasure
	switch {
	case (id == "") == (subject == ""):
		err = errIDOrSubject
	case id != "":
		erased, err = rc.eventErasures.EraseEvent(rc.ctx, &postriderv1.EraseEventRequest{Id: id, Broadcast: broadcast})
	default:
		erased, err = rc.eventErasures.EraseSubject(rc.ctx, &postriderv1.EraseSubjectRequest{Subject: subject, Broadcast: broadcast})
	}
	if err != nil {
		return rc.showRefusal(err, (*requestContext).showErase)
	}
	// Otherwise the form stays filled, to be corrected.
	if erased.GetStatus() != "done" || erased.GetEvents() > 0 {
		rc.Form.Values = url.Values{}
	}
	return rc.renderErase(erased)
}

func erasurePath(workspaceID string) string { return Root + "/erasures/" + url.PathEscape(workspaceID) }

// showEraseWorkspace is outside the workspace's own pages, which end with it.
func (rc *requestContext) showEraseWorkspace() error {
	if !rc.IsAdmin() {
		return errNotAdmin
	}
	w, err := rc.workspaces.GetWorkspace(rc.ctx, &postriderv1.GetWorkspaceRequest{Id: rc.id()})
	if isRefusal(err, fault.NotFound) {
		return rc.redirect(erasurePath(rc.id()))
	} else if err != nil {
		return err
	}
	return rc.render("erase-workspace", content{"Workspace": w})
}

func (rc *requestContext) eraseWorkspace() error {
	if rc.Form.Text("confirm") != rc.id() {
		return rc.showRefusal(errUnconfirmed, (*requestContext).showEraseWorkspace)
	}
	if _, err := rc.erasures.EraseWorkspace(rc.ctx, &postriderv1.EraseWorkspaceRequest{Id: rc.id()}); err != nil {
		return rc.showRefusal(err, (*requestContext).showEraseWorkspace)
	}
	return rc.redirect(erasurePath(rc.id()))
}

func (rc *requestContext) showErasure() error {
	erasure, err := rc.erasures.GetErasure(rc.ctx, &postriderv1.GetErasureRequest{Id: rc.id()})
	if err != nil {
		return err
	}
	return rc.render("erasure", content{"Erasure": erasure})
}
