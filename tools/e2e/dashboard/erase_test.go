package dashboard_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestAnAdminErasesEventsWithinOneAudience(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	ws.Subscribe("", rig.JSON{"url": nil, "destination": rig.JSON{"type": "pull"}})
	single := ws.Publish(`{"name": "private text"}`)
	ws.Publish("{}", rig.JSON{"subject": "user 81"})
	broadcast := ws.Publish("{}", rig.JSON{"subject": "user 81", "workspace_id": nil, "broadcast": true})
	delivery := "/deliveries/" + ws.AwaitDelivery(single, "pending").Get("id").Str
	ws.AwaitTotals(rig.JSON{"pending": 3})
	admin := newVisitor(t, pr.Rig, ws)
	admin.signIn(pr.Operator.Key())

	admin.get(delivery).shows(http.StatusOK, "private text", "Erase this event")
	admin.post("/erase", url.Values{"event_id": {single}, "subject": {"user 81"}}).shows(http.StatusBadRequest, "not both")
	admin.post("/erase", url.Values{"event_id": {broadcast}}).shows(http.StatusNotFound, "erased for all workspaces at once")
	admin.post("/erase", url.Values{"event_id": {single}}).shows(http.StatusOK, "Erased 1 event")
	admin.get("/erase?erasure=1").shows(http.StatusOK, "Erased 1 event")
	erased := enter(t, pr.Rig, ws).awaitText(delivery, "The operator erased the event").shows(http.StatusOK, "Cancelled", "the operator has erased it")
	assert.NotContains(t, erased.HTML, "private text")

	unmatched := admin.post("/erase", url.Values{"subject": {"user 8"}})
	if strings.Contains(unmatched.text(), "in the background") { // the call ran out of time
		unmatched = admin.awaitText("/erase"+unmatched.find(`(\?erasure=\d+)`), "nothing left to erase")
	}
	unmatched.shows(http.StatusOK, "nothing left to erase")
	admin.post("/erase", url.Values{"subject": {"user 81"}}).shows(http.StatusOK, "Erased 1 event")
	ws.Get("/v1/events/" + broadcast).Expect(http.StatusOK)
	admin.post(admin.root+"/erase", url.Values{"subject": {"user 81"}}).shows(http.StatusOK, "Erased 1 event")
	ws.Await("/v1/webhook-deliveries?status=cancelled", rig.JSON{"deliveries.#": 3})
	admin.awaitText(admin.root+"/audit", "Events of a subject erased").shows(http.StatusOK, "Event erased")
}

func TestAnAdminErasesAWorkspaceAndFollowsTheProgress(t *testing.T) {
	t.Parallel()
	pr, b := rig.Private(t, rig.Settings{}), openBrowser(t)
	ws := pr.Workspace(rig.JSON{"name": "Leaving"})
	ws.Subscribe(pr.Receiver(rig.Status(http.StatusGone)).URL)
	ws.Publish("{}")
	ws.Await("/v1/webhook-incidents", rig.JSON{"incidents.#": 1})
	viewer := newVisitor(t, pr.Rig, ws)
	viewer.signIn(namedKey(pr.Rig, "viewer", "Auditor")).shows(http.StatusOK, "Leaving")

	b.open(pr.Stack().URL + "/dashboard/w/" + ws.ID + "/erase")
	b.fill("key", pr.Operator.Key())
	b.follow("Sign in")
	b.inspect("erase")
	b.follow("Erase the workspace")
	b.expectRefusal()
	b.follow("Erase for good")
	b.says("nothing was erased")
	b.inspect("erase-workspace")
	pr.Operator.Get("/v1/admin/workspaces/" + ws.ID).Expect(http.StatusOK)

	b.fill("confirm", ws.ID)
	b.follow("Erase for good")
	b.inspect("erasure")
	assert.NotContains(t, viewer.get(viewer.root+"/workspaces").shows(http.StatusOK).HTML, "Leaving")
	pr.Clock.Advance(5 * time.Second) // the job first waits for the services to forget the workspace's keys
	b.awaitText("Nothing of the workspace is left")
	viewer.awaitText(viewer.root+"/audit", "Workspace erased")
	viewer.get(viewer.root+"/erasures/"+ws.ID).shows(http.StatusOK, "Nothing of the workspace is left")
}
