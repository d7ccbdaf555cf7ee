package dashboard_test

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func TestALinkSignsInOnceAndIsNoKey(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	link := portalLink(pr, ws)
	_, token, _ := strings.Cut(link, "token=")
	ws.WithKey(token).Get("/v1/webhooks").Problem(http.StatusUnauthorized, "unauthenticated")
	newVisitor(t, pr, ws).send(http.MethodHead, link, nil, nil).shows(http.StatusOK)

	entered := 0
	for _, answer := range rig.Together(6, func(int) rig.Answer { return rig.Answer{Status: newVisitor(t, pr, ws).get(link).Status} }) {
		if answer.Status == http.StatusOK {
			entered++
		}
	}
	assert.Equal(t, 1, entered)
	late := newVisitor(t, pr, ws)
	late.get(link).shows(http.StatusUnauthorized, "has been used or has expired")
	assert.Equal(t, "/dashboard/sign-in", late.get("/endpoints").Path)
	pr.Operator.Post("/v1/admin/workspaces/nobody/portal-links", rig.JSON{}).Problem(http.StatusNotFound, "not_found")
}

func TestLinksAndSessionsEnd(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	const trustLapses = 4 * time.Second

	link, byLink := portalLink(pr.Rig, ws), enter(t, pr.Rig, ws)
	pr.Clock.Advance(10 * time.Minute)
	newVisitor(t, pr.Rig, ws).get(link).shows(http.StatusUnauthorized, "has been used or has expired")
	byLink.get("/endpoints").shows(http.StatusOK)
	pr.Clock.Advance(8 * time.Hour)
	byLink.get("/endpoints").shows(http.StatusUnauthorized, "sign-in has ended")

	key := pr.Operator.Post("/v1/admin/workspaces/"+ws.ID+"/keys", rig.JSON{}).Expect(http.StatusCreated)
	byKey := newVisitor(t, pr.Rig, ws)
	byKey.signIn(" "+key.Get("key").String()+"\n").shows(http.StatusOK, "Endpoints")
	pr.Operator.Delete("/v1/admin/keys/" + key.Get("id").String()).Expect(http.StatusOK)
	pr.Clock.Advance(trustLapses)
	byKey.get("/endpoints").shows(http.StatusUnauthorized)

	leaving := enter(t, pr.Rig, ws)
	session := leaving.session()
	newVisitor(t, pr.Rig, ws).signIn(session).shows(http.StatusUnauthorized, "not a workspace key")
	leaving.post(leaving.root+"/sign-out", nil).shows(http.StatusOK, "signed out")
	ws.WithKey(session).Get("/v1/webhooks").Problem(http.StatusUnauthorized, "unauthenticated")

	operator := newVisitor(t, pr.Rig, ws)
	operator.signIn(pr.Operator.Key()).shows(http.StatusOK, "Workspaces")
	pr.Restart(stack.Subscriptions, func() { pr.Stack().Set("POSTRIDER_OPERATOR_KEY", rig.Unique("another-key")) })
	rig.Await(t, func() error {
		if operator.get("/endpoints").Status != http.StatusUnauthorized {
			return errors.New("the operator's session outlives the operator's key")
		}
		return nil
	})
}

func (v *visitor) session() string {
	root, err := url.Parse(v.root)
	require.NoError(v.t, err)
	return v.client.Jar.Cookies(root)[0].Value
}

func TestTheCookieAndThePolicyAreStrict(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	v := newVisitor(t, pr, ws)
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	answer := v.send(http.MethodPost, v.root+"/sign-in", url.Values{"key": {ws.Key()}}, http.Header{"X-Forwarded-Proto": {"https"}})

	cookie, err := http.ParseSetCookie(answer.Header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly && cookie.Secure && cookie.SameSite == http.SameSiteLaxMode && cookie.MaxAge > 0, cookie.Raw)
	assert.NotContains(t, cookie.Value, ws.Key())
	assert.Regexp(t, `^default-src 'none'.*frame-ancestors 'none'`, answer.Header.Get("Content-Security-Policy"))
	assert.NotContains(t, answer.Header.Get("Content-Security-Policy"), "unsafe")
	for _, key := range []string{pr.Publisher().Key(), "wrong-key", "clé", ""} {
		refused := v.signIn(key).shows(http.StatusUnauthorized, "not a workspace key")
		assert.Empty(t, refused.find(`name="key" type="password" value="(.*?)"`))
	}
}

func TestAFormFromAnotherSiteIsRefused(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	hook, v := ws.Subscribe(pr.Receiver().URL), enter(t, pr, ws)
	pause, genuine := "/endpoints/"+hook.ID+"/pause", url.Values{"csrf_token": {v.token}}

	v.send(http.MethodPost, pause, nil, nil).shows(http.StatusForbidden)
	v.send(http.MethodPost, pause, url.Values{"csrf_token": {enter(t, pr, ws).token}}, nil).shows(http.StatusForbidden)
	v.send(http.MethodPost, pause, genuine, http.Header{"Origin": {"https://other.example"}}).shows(http.StatusForbidden)
	v.send(http.MethodPost, v.root+"/sign-in", url.Values{"key": {ws.Key()}}, http.Header{"Sec-Fetch-Site": {"cross-site"}}).shows(http.StatusForbidden)
	v.get(pause).shows(http.StatusNotFound)
	ws.Await(hook.Path, rig.JSON{"enabled": true})
	v.send(http.MethodPost, pause, genuine, nil).shows(http.StatusOK, "is paused")
}

// writes returns every action on a furnished workspace, with a form that would succeed.
func writes(pr *rig.Rig, ws *rig.Workspace, paths map[string]string) (onRecords, creating []string, form url.Values) {
	endpoint, delivery := paths["endpoint"], paths["delivery"]
	incident, watch := ws.List("/v1/webhook-incidents", "incidents")[0], ws.List("/v1/watchlists", "watchlists")[0]
	for _, action := range []string{"edit", "pause", "resume", "test", "recover", "end-cooldown", "rotation", "rotation/activate", "rotation/cancel", "delete"} {
		onRecords = append(onRecords, endpoint+"/"+action)
	}
	onRecords = append(onRecords, delivery+"/retry", delivery+"/hurry", delivery+"/resolve", delivery+"/resend", delivery+"/cancel",
		"/incidents/"+incident.Get("id").Str+"/acknowledge",
		"/searches/"+ws.List("/v1/saved-searches", "searches")[0].Get("saved").Str+"/delete",
		"/watches/"+watch.Get("id").Str, "/watches/"+watch.Get("id").Str+"/delete")
	to := pr.Receiver().URL
	return onRecords, []string{"/new-endpoint", "/searches", "/watches"}, url.Values{
		"url": {to}, "webhook_url": {to}, "events": {"*"}, "name": {"n"}, "prefilter": {"{}"}, "since": {"2020-01-01T00:00"},
		"rotation_id": {"wr_1"}, "outcome": {"retry"}, "subscription_id": {incident.Get("subscription_id").Str}, "active": {"false"},
		"canonical_product_id": {watch.Get("canonical_product_id").Str}, "target_price": {"1"},
	}
}

func TestAReadOnlyVisitorSeesEverythingAndChangesNothing(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	paths := furnish(pr, ws)
	v := enter(t, pr, ws, rig.JSON{"read_only": true})
	for name, path := range paths {
		if name != "edit" {
			assert.Equal(t, 1, strings.Count(v.get(path).shows(http.StatusOK, "Read only").HTML, `method="post"`), "%s offers more than signing out", name)
		}
	}
	onRecords, creating, form := writes(pr, ws, paths)
	for _, path := range append(onRecords, creating...) {
		v.post(path, form).shows(http.StatusForbidden, "does not allow this")
	}
	v.get(paths["edit"]).shows(http.StatusForbidden)
}

func TestAnotherWorkspacesIDsAreNotFound(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	owner := pr.Workspace(rig.JSON{"name": "The owner"})
	paths := furnish(pr, owner)
	onRecords, creating, form := writes(pr, owner, paths)
	v, owners := enter(t, pr, pr.Workspace()), newVisitor(t, pr, owner).base

	for _, path := range []string{paths["endpoint"], paths["edit"], paths["endpoint"] + "/rotation", paths["delivery"]} {
		v.get(path).shows(http.StatusNotFound)
	}
	for _, path := range onRecords {
		v.post(path, form).shows(http.StatusNotFound)
	}
	for _, path := range paths {
		assert.NotContains(t, v.get(owners+path).shows(http.StatusNotFound).HTML, "The owner")
	}
	for _, path := range append(onRecords, creating...) {
		v.post(owners+path, form).shows(http.StatusNotFound)
	}
	v.get(v.root + "/workspaces").shows(http.StatusForbidden)
	for _, path := range []string{"/endpoints/%00", "/endpoints/%ff", "/deliveries?offset=%ff", "/metrics?subscription_id=%00", v.root + "/w/%0a/endpoints"} {
		assert.Contains(t, []int{http.StatusBadRequest, http.StatusNotFound}, v.get(path).Status, path)
	}
}

func TestEveryAdoptedKeyThatIsAcceptedWorks(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	adopt := func(key string) rig.Answer {
		return pr.Operator.Post("/v1/admin/workspaces/"+ws.ID+"/keys", rig.JSON{"key": key})
	}
	// Each of these characters takes three bytes in the sign-in form.
	padded := func(length int) string { return (rig.Unique("key") + strings.Repeat(`%"&+=;,\`, length))[:length] }
	for _, key := range []string{padded(2042), padded(4096)} {
		adopt(key).Expect(http.StatusCreated)
		ws.WithKey(key).Get("/v1/webhooks").Expect(http.StatusOK)
		newVisitor(t, pr, ws).signIn(key).shows(http.StatusOK, "Endpoints")
	}
	for _, key := range []string{padded(4097), "with a space", "trailing-space ", "non-ascii-é", "with\ta-tab", "short"} {
		adopt(key).Problem(http.StatusBadRequest, "invalid_request", "key")
	}
}

func TestTheOperatorSeesWhoIsHeldBack(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Variables: map[string]string{"POSTRIDER_REQUEST_RATE": "1", "POSTRIDER_REQUEST_BURST": "1"}})
	ws := pr.Workspace()
	operator := newVisitor(t, pr.Rig, ws)
	operator.signIn(pr.Operator.Key()).shows(http.StatusOK, "None has been over its share")
	// The limit and its record both fail open while Redis is slow, so the calls go on until a hold is listed.
	rig.Await(t, func() error {
		rig.Together(20, func(int) rig.Answer { return ws.Get("/v1/webhooks") })
		if limits := pr.Operator.Get("/v1/admin/limits"); limits.Expect(http.StatusOK).Get(`holds.#(limit=="request_rate").workspace_id`).Str != ws.ID {
			return errors.New(limits.String())
		}
		return nil
	})
	operator.signIn(pr.Operator.Key()).shows(http.StatusOK, "request_rate", "more requests a second")
}
