package dashboard

import postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"

func (v *visit) showSearches() error {
	listed, err := v.searches.ListSavedSearches(v.ctx, &postriderv1.ListSavedSearchesRequest{Offset: v.Form.Get("offset")})
	if err != nil {
		return err
	}
	if !v.Form.Has("name") {
		v.Form.Set("events", "*")
	}
	rules, err := v.rules("prefilter")
	if err != nil {
		return err
	}
	return v.render("searches", content{"Searches": listed.GetSearches(), "Next": listed.GetNextOffset(), "Rules": rules})
}

func (v *visit) saveSearch() error {
	if v.onlyChecking() {
		return v.showSearches()
	}
	if len(v.Form.events()) == 0 {
		return v.refuse(errNoEvents, (*visit).showSearches)
	}
	saved, err := v.searches.SaveSearch(v.ctx, &postriderv1.SaveSearchRequest{
		Name: v.Form.Text("name"), WebhookUrl: v.Form.Text("webhook_url"), Events: v.Form.events(), Prefilter: v.Form.json("prefilter"),
	})
	if err != nil {
		return v.refuse(err, (*visit).showSearches)
	}
	return v.render("secret", content{"ID": saved.GetId(), "URL": saved.GetWebhookUrl(), "Search": true, "Signing": v.signing(saved.GetSecret(), "")})
}

func (v *visit) deleteSearch() error {
	_, err := v.searches.DeleteSavedSearch(v.ctx, &postriderv1.DeleteSavedSearchRequest{Saved: v.id()})
	return v.finish(err, "/searches?done=deleted", (*visit).showSearches)
}
