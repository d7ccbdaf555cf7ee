package dashboard_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func namedKey(pr *rig.Rig, role, name string) string {
	return pr.Operator.Post("/v1/admin/keys", rig.JSON{"role": role, "name": name}).Expect(http.StatusCreated).Get("key").Str
}

// awaitText reloads a page until it has the words.
func (v *visitor) awaitText(path, words string) (p page) {
	v.t.Helper()
	rig.Await(v.t, func() error {
		if p = v.get(path); !strings.Contains(p.text(), words) {
			return fmt.Errorf("%q is not in: %s", words, p.text())
		}
		return nil
	})
	return p
}

var (
	postForm = regexp.MustCompile(`method="post" action="([^"]+)"`)
	pageLink = regexp.MustCompile(`<a [^>]*href="(/dashboard[^"?#]*)`)
)

// offers follows every link from some pages, but none into another workspace. It returns the last word of each form's address.
func (v *visitor) offers(unseen ...string) []string {
	v.t.Helper()
	actions, seen, origin := map[string]bool{}, map[string]bool{}, strings.TrimSuffix(v.root, "/dashboard")
	for len(unseen) > 0 {
		address := unseen[0]
		if unseen = unseen[1:]; seen[address] || strings.Contains(address, "/w/") && !strings.HasPrefix(address, v.base) {
			continue
		}
		seen[address] = true
		shown := v.get(address).shows(http.StatusOK)
		assert.NotRegexp(v.t, `whsec_[\w+/]{16}`, shown.HTML, address)
		for _, form := range postForm.FindAllStringSubmatch(shown.HTML, -1) {
			actions[path.Base(form[1])] = true
		}
		for _, link := range pageLink.FindAllStringSubmatch(shown.HTML, -1) {
			unseen = append(unseen, origin+link[1])
		}
	}
	return slices.Sorted(maps.Keys(actions))
}

func TestEachRoleIsOfferedExactlyWhatItMayDo(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace(rig.JSON{"metadata": rig.JSON{"tier": "gold"}})
	paths := furnish(pr, ws)
	ws.Subscribe(pr.Receiver(rig.Status(http.StatusServiceUnavailable).With("Retry-After", "3600")).URL, rig.JSON{"events": []string{"stuck"}})
	ws.Publish("{}", rig.JSON{"type": "stuck"})
	ws.Await("/v1/webhook-deliveries?status=pending", rig.JSON{"deliveries.#.waiting_for": []string{"retry"}})
	supportKey := namedKey(pr, "support", "Help desk")
	viewer, support, admin, linked := newVisitor(t, pr, ws), newVisitor(t, pr, ws), newVisitor(t, pr, ws), newVisitor(t, pr, ws)
	viewer.signIn(namedKey(pr, "viewer", "Auditor")).shows(http.StatusOK, "Signed in as Auditor viewer")
	support.signIn(supportKey).shows(http.StatusOK, "Signed in as Help desk support")
	admin.signIn(namedKey(pr, "admin", "On call")).shows(http.StatusOK, "Signed in as On call admin")
	link := pr.Operator.WithKey(supportKey).Post("/v1/admin/workspaces/"+ws.ID+"/portal-links", rig.JSON{"actor": "guest"}).Expect(http.StatusCreated)
	linked.get(link.Get("url").Str).shows(http.StatusOK, "Signed in as guest", "Tests and retries only")

	assert.Equal(t, []string{"sign-out"}, viewer.offers(viewer.base))
	viewer.get("/metadata").shows(http.StatusOK, `"tier": "gold"`)
	assert.Subset(t, admin.offers(admin.base), []string{"keys", "revoke", "signing-keys", "export", "erase", "metadata", "pause", "acknowledge", "retry"})
	supported := []string{"hurry", "recover", "resend", "retry", "sign-out", "test"}
	for _, v := range []*visitor{support, linked} {
		assert.Equal(t, supported, v.offers(v.base))
	}

	onRecords, creating, form := writes(pr, ws, paths)
	form.Set("confirm", ws.ID)
	form.Set("subject", "any")
	ofAdmins := []string{"/metadata", "/erase"}
	for _, page := range []string{"/export", "/keys", "/signing-keys", "/erase", "/workspaces/" + ws.ID + "/erase"} {
		ofAdmins = append(ofAdmins, admin.root+page)
	}
	for _, action := range slices.Concat(onRecords, creating, ofAdmins) {
		viewer.post(action, form).shows(http.StatusForbidden, "Your role, viewer, does not allow this")
		if !slices.Contains(supported, path.Base(action)) {
			support.post(action, form).shows(http.StatusForbidden)
			linked.post(action, form).shows(http.StatusForbidden)
		}
	}
	linked.post(paths["delivery"]+"/retry", nil).shows(http.StatusOK)
	support.post(paths["endpoint"]+"/test", nil).shows(http.StatusOK, "webhook.test")
	viewer.awaitText("/audit", "by a link from Help desk")
	newVisitor(t, pr, ws).signIn(pr.Publisher().Key()).shows(http.StatusUnauthorized, "publisher key can only publish")
}

func TestAnAdminCreatesAndRevokesAKey(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	admin, holder := newVisitor(t, pr.Rig, ws), newVisitor(t, pr.Rig, ws)
	admin.signIn(pr.Operator.Key())
	keys := admin.root + "/keys"
	admin.post(keys, url.Values{"name": {"Kept"}, "expires_at": {"soon"}}).shows(http.StatusBadRequest, "Must be a date")
	admin.post(keys, url.Values{"expires_at": {"2020-01-01"}}).shows(http.StatusBadRequest, "has passed")

	form := url.Values{"name": {"Help desk"}, "role": {"support"}, "expires_at": {"2999-03-01"}, "nonce": {"once"}}
	key := admin.post(keys, form).shows(http.StatusOK, "1 Mar 2999").find(`id="secret">(.*?)<`)
	admin.post(keys, form).shows(http.StatusOK, key)
	holder.signIn(key).shows(http.StatusOK, "Help desk support")
	listed := admin.get(keys).shows(http.StatusOK, "Help desk", "support")
	assert.NotContains(t, listed.HTML, key)
	assert.Equal(t, 1, strings.Count(listed.HTML, "Help desk"))

	id := listed.find(`Help desk</a><small>(.*?)<`)
	assert.NotContains(t, admin.post(keys+"/"+id+"/revoke", nil).shows(http.StatusOK, "The key is revoked").HTML, "Help desk")
	holder.awaitText(keys, "sign-in has ended")
	admin.awaitText(admin.root+"/audit?target="+id, "Key revoked").shows(http.StatusOK, "Key created", "Role: support", "The operator")
	for _, page := range []string{"/keys", "/audit", "/export", "/erase"} {
		enter(t, pr.Rig, ws).get(admin.root + page).shows(http.StatusForbidden)
	}
}
