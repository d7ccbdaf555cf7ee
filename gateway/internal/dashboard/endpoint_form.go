package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/postrider-dev/postrider/gateway/internal/dashboard/snippet"
	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

var errReadOnly = fault.New(fault.ScopeMissing, "this visitor may change nothing")

func (v *visit) showNewEndpoint() error {
	if !v.MayEdit() {
		return errReadOnly
	}
	return v.showForm(nil)
}

func (v *visit) showEditEndpoint() error {
	webhook, err := v.webhook()
	if err != nil {
		return err
	}
	if !v.MayEdit() {
		return errReadOnly
	}
	v.Form.Values = url.Values{
		"url": {webhook.GetUrl()}, "description": {webhook.GetDescription()}, "events": webhook.GetEvents(),
		"filter": {indent(webhook.GetFilter())}, "max_concurrency": {fmt.Sprint(webhook.GetMaxConcurrency())},
	}
	v.Form.remember(webhook)
	if webhook.RateLimit != nil {
		v.Form.Set("rate_limit", fmt.Sprint(webhook.GetRateLimit()))
	}
	return v.showForm(webhook)
}

// showForm draws the form for an endpoint, which is nil for a new one.
func (v *visit) showForm(editing *postriderv1.Webhook) error {
	rules, err := v.rules("filter")
	if err != nil {
		return err
	}
	return v.render("endpoint-form", content{"Editing": editing, "Rules": rules})
}

func (v *visit) createEndpoint() error {
	again := func(v *visit) error { return v.showForm(nil) }
	if v.onlyChecking() {
		return again(v)
	}
	draft, err := v.Form.draft()
	if err != nil {
		return v.refuse(err, again)
	}
	v.onlyOnce()
	created, err := v.webhooks.CreateWebhook(v.ctx, draft)
	if err != nil {
		return v.refuse(err, again)
	}
	return v.render("secret", content{
		"ID": created.GetId(), "URL": created.GetUrl(), "Search": false, "Signing": v.signing(created.GetSecret(), created.GetPublicKey()),
	})
}

// signing is what a receiver needs to verify with: a secret or a public key, and code that uses it.
type signing struct {
	Secret, PublicKey string
	Snippets          []snippet.Snippet
}

func (v *visit) signing(secret, publicKey string) signing {
	return signing{Secret: secret, PublicKey: publicKey, Snippets: snippet.For(v.Account.GetContract(), publicKey != "")}
}

func (v *visit) editEndpoint() error {
	current, err := v.webhook()
	if err != nil {
		return err
	}
	again := func(v *visit) error { return v.showForm(current) }
	if v.onlyChecking() {
		return again(v)
	}
	draft, err := v.Form.draft()
	if err != nil {
		return v.refuse(err, again)
	}
	removeHeaders := v.Form.Has("remove_headers")
	if lost := headersLost(current, draft); len(lost) > 0 && !removeHeaders {
		return v.refuse(fault.Invalid("headers: these replace all the old ones; write %s too, or tick the box below", strings.Join(lost, ", ")), again)
	}
	if change := changeOf(v.id(), cmp.Or(v.Form.remembered(), current), draft, removeHeaders); len(change.GetUpdateMask().GetPaths()) > 0 {
		_, err = v.webhooks.UpdateWebhook(v.ctx, change)
	}
	return v.finish(err, endpointPath(v.id())+"?done=saved", again)
}

func (f *form) draft() (*postriderv1.CreateWebhookRequest, error) {
	rate, rateErr := f.number("rate_limit")
	concurrency, concurrencyErr := f.number("max_concurrency")
	headers, headersErr := parseHeaders(f.Get("headers"))
	draft := &postriderv1.CreateWebhookRequest{
		Url: f.Text("url"), Description: f.optional("description"), Events: f.events(), Filter: f.json("filter"),
		Headers: headers, RateLimit: rate, MaxConcurrency: concurrency, Signature: f.optional("signature"),
	}
	if draft.GetUrl() != "" && len(draft.GetEvents()) == 0 {
		return nil, errNoEvents
	}
	return draft, cmp.Or(rateErr, concurrencyErr, headersErr)
}

func parseHeaders(text string) (map[string]string, error) {
	headers := map[string]string{}
	for i, line := range slices.Collect(strings.Lines(text)) {
		name, value, found := strings.Cut(strings.TrimSpace(line), ":")
		name = strings.TrimSpace(name)
		switch _, repeated := headers[name]; {
		case repeated:
			return nil, fault.Invalid("headers: line %d repeats a header; keep one", i+1)
		case found:
			headers[name] = strings.TrimSpace(value)
		case name != "":
			return nil, fault.Invalid("headers: line %d needs a colon, as in X-Team: billing", i+1)
		}
	}
	return headers, nil
}
