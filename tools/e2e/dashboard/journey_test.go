package dashboard_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// awaitText does not reload, so it also shows that a page keeps itself current.
func (b browser) awaitText(words string) {
	b.t.Helper()
	rig.Await(b.t, func() error {
		if shown := b.text("main"); !strings.Contains(shown, words) {
			return fmt.Errorf("%q is not in:\n%s", words, shown)
		}
		return nil
	})
}

func TestACustomerCreatesTestsRetriesAndRotatesInABrowser(t *testing.T) {
	t.Parallel()
	pr, b := rig.Shared(t), openBrowser(t)
	held, answer := rig.Gate()
	ws, rx, eventType := pr.Workspace(rig.JSON{"profile": "single-attempt"}), pr.Receiver(held), rig.Unique("shipped")
	pr.Operator.Do(http.MethodPut, "/v1/admin/event-types/"+eventType, rig.JSON{"description": "An order has left."}).Expect(http.StatusOK)
	ws.Publish(`{"total": 900}`, rig.JSON{"type": eventType})
	ws.Publish(`{"total": 9}`, rig.JSON{"type": eventType})

	b.open(portalLink(pr, ws))
	b.awaitText("No endpoints yet")
	b.follow("Add an endpoint")
	b.fill("url", rx.URL)
	b.fill("description", "Warehouse")
	b.do(chromedp.Click(chromedp.CSS("input[value=" + eventType + "]")))
	b.fill("filter", `{"total": {"$gte": 500}}`)
	b.follow("Check against recent events")
	assert.Contains(t, b.text("#check"), "match 1 of 2")
	b.follow("Create the endpoint")
	secret := b.text("#secret")
	// The button shows its answer for only two seconds, so the page keeps it.
	evaluate[bool](b, `(button => new MutationObserver(() => window.copyAnswer ??= button.textContent)
		.observe(button, {childList: true}))(document.querySelector("[data-copy=secret]")) ?? true`)
	b.do(chromedp.Click(chromedp.CSS("[data-copy=secret]")))
	rig.Await(t, func() error {
		if evaluate[string](b, `window.copyAnswer ?? "Copy"`) == "Copy" {
			return errors.New("the button has not answered")
		}
		return nil
	})
	b.do(chromedp.Reload())
	assert.NotContains(t, b.text("main"), secret)
	assert.Len(t, ws.List("/v1/webhooks", "webhooks"), 1, "reloading made another")

	b.follow("Send a test")
	b.awaitText("Being sent now")
	answer()
	b.awaitText("Attempt 1: Your server answered 200 OK")
	require.NoError(t, rx.Await(1)[0].Verify(secret))

	rx.Script(rig.Status(http.StatusNotFound), rig.Status(http.StatusOK))
	ws.AwaitDelivery(ws.Publish(`{"total": 9007199254740993}`, rig.JSON{"type": eventType}), "failed")
	b.follow("Deliveries")
	b.follow(eventType)
	b.awaitText("Your server answered 404 Not Found. Check that the URL's path is right")
	assert.Contains(t, b.text("#payload"), "9007199254740993")
	b.follow("Retry now")
	b.awaitText("Attempt 2: Your server answered 200 OK")

	b.follow(rx.URL)
	b.follow("Rotate the secret")
	b.follow("Prepare a new secret")
	next := b.text("#secret")
	ws.Publish(`{"total": 500}`, rig.JSON{"type": eventType})
	require.Error(t, rx.Await(4)[3].Verify(next), "it signs before it is activated")
	b.follow("My server accepts both: activate")
	b.awaitText("The new secret is active.")
	ws.Publish(`{"total": 500}`, rig.JSON{"type": eventType})
	require.NoError(t, rx.Await(5)[4].Verify(next))

	ws.AwaitTotals(rig.JSON{"delivered": 4})
	ws.Await("/v1/webhook-incidents?unresolved=true", rig.JSON{"incidents.#": 0})
	b.follow("Endpoints")
	assert.Regexp(t, `(?is)Warehouse.*active.*100%`, b.text("tbody"))
	b.follow("Sign out")
	b.awaitText("You have signed out.")
}
