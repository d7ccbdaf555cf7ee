package dashboard

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/postrider-dev/postrider/gateway/internal/dashboard/wording"
	"github.com/postrider-dev/postrider/internal/fault"
)

//go:embed templates
var templates embed.FS

// pages holds each file of templates/pages, with the layout and the shared parts.
type pages map[string]*template.Template

func parsePages(now func() time.Time) (pages, error) {
	shared, err := template.New("").Option("missingkey=error").Funcs(functions(now)).ParseFS(templates, "templates/*.html")
	if err != nil {
		return nil, err
	}
	files, err := fs.Glob(templates, "templates/pages/*.html")
	if err != nil {
		return nil, err
	}
	parsed := pages{}
	for _, file := range files {
		if parsed[strings.TrimSuffix(path.Base(file), ".html")], err = template.Must(shared.Clone()).ParseFS(templates, file); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

// content is what one page shows.
type content map[string]any

type page struct {
	*requestContext
	Data content
	Body template.HTML
	// Notice reports a success, and Problem a refusal.
	Notice, Problem string
	Status          int
}

// notices are chosen by ?done=, so that a link cannot put words of its own on a page.
var notices = map[string]string{
	"signed-out":     "You have signed out.",
	"saved":          "Your changes are saved.",
	"paused":         "The endpoint is paused. Nothing new is queued for it, and what is queued waits.",
	"resumed":        "The endpoint is no longer paused.",
	"deleted":        "Deleted. What was queued for it is cancelled.",
	"cooldown-ended": "You have ended the cooldown. More failures can start another.",
	"rotation-ended": "What was prepared is discarded. Nothing has changed.",
	"acknowledged":   "Reminders have stopped. The next success resolves the incident.",
	"still-paused":   "Reminders have stopped. The endpoint is paused, so nothing is sent to it. Mend it, then press Resume.",
	"watching":       "The watch is saved.",
	"key-added":      "The key is published.",
	"key-deleted":    "The key is deleted. It neither signs nor is published.",
	"key-revoked":    "The key is revoked. It stops working within five seconds, as do its sign-ins and portal links.",
	"unwatched":      "The watch is deleted.",
}

// render draws the body first, to learn whether one of its fields has shown the refusal.
func (rc *requestContext) render(name string, data content) error {
	p := page{requestContext: rc, Data: data, Status: http.StatusOK, Notice: rc.notice()}
	refusal := rc.Form.refusal
	if refusal != nil {
		p.Status, _ = refusal.Code.Statuses()
	}
	var body, whole bytes.Buffer
	if err := rc.pages[name].ExecuteTemplate(&body, "body", p); err != nil {
		return fmt.Errorf("draw %s: %w", name, err)
	}
	p.Body, p.Problem = template.HTML(body.String()), rc.problem()
	if err := rc.pages[name].ExecuteTemplate(&whole, "layout", p); err != nil {
		return fmt.Errorf("draw %s: %w", name, err)
	}
	rc.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	rc.w.WriteHeader(p.Status)
	_, _ = whole.WriteTo(rc.w)
	return nil
}

func (rc *requestContext) notice() string {
	return notices[rc.r.URL.Query().Get("done")]
}

// refusalText words a refusal for a dashboard user, who may not know the API's scopes and fields.
func (rc *requestContext) refusalText(refusal *fault.Error) string {
	if refusal.Code == fault.ScopeMissing && refusal != errCSRF {
		if role := rc.Account.GetRole(); role != "" {
			return "Your role, " + role + ", does not allow this. Ask an admin."
		}
		return "Your sign-in does not allow this. Ask for a link or a key with more rights."
	}
	if refusal.Reason == fault.ReasonSubscriptionPaused {
		return "The endpoint is paused; resume it first."
	}
	if refusal.Reason == fault.ReasonTestedRecently {
		return wording.TestedRecently(refusal.RetryAfter)
	}
	return sentence(refusal.Detail)
}
