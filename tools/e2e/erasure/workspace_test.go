package erasure_test

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// theFact lists where an erased workspace's id stays.
var theFact = []string{"audit.entries", "dispatcher.erased_workspaces", "subscriptions.erasures"}

// erase asks for the erasure, and moves the clock by the five seconds within which it must hold.
func erase(pr *rig.PrivateRig, id string) gjson.Result {
	answer := pr.Operator.Delete("/v1/admin/workspaces/" + id).Expect(http.StatusOK)
	pr.Clock.Advance(5 * time.Second)
	return answer
}

func awaitErased(pr *rig.PrivateRig, id string) gjson.Result {
	return pr.Operator.Await("/v1/admin/erasures/"+id, rig.JSON{"status": "done"})
}

// busyMailServer hangs up on every sender, so that mail stays queued. It counts the tries.
func busyMailServer(t *testing.T) (smtpURL string, tries *atomic.Int64) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	tries = new(atomic.Int64)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			tries.Add(1)
			_ = conn.Close()
		}
	})
	t.Cleanup(func() {
		assert.NoError(t, listener.Close())
		serving.Wait()
	})
	return "smtp://" + listener.Addr().String(), tries
}

// tenant is a workspace that has used every feature, with its mark in all its text.
type tenant struct {
	*rig.Workspace

	mark    string
	session rig.Client
	// ids are those of its subscriptions.
	ids []string
}

func newTenant(t *testing.T, pr *rig.PrivateRig, product string) *tenant {
	t.Helper()
	c := &tenant{mark: rig.Unique("mark")}
	mark, operator := c.mark, pr.Operator
	pr.Operator = operator.With("Idempotency-Key", mark)
	c.Workspace = pr.Workspace(rig.JSON{"name": mark, "contact_email": mark + "@example.com", "metadata": rig.JSON{"crm": mark}, "quota": rig.JSON{"max_events_per_day": 100_000}})
	pr.Operator = operator
	c.Client = operator.WithKey(c.Key())
	named := operator.Post("/v1/admin/workspaces/"+c.ID+"/keys", rig.JSON{"name": mark, "mode": "test"}).Expect(http.StatusCreated)
	operator.Delete("/v1/admin/keys/" + operator.Post("/v1/admin/workspaces/"+c.ID+"/keys", rig.JSON{"name": mark}).Expect(http.StatusCreated).Get("id").Str).Expect(http.StatusOK)
	c.session = operator.WithKey(openSession(t, pr, once(operator).Post("/v1/admin/workspaces/"+c.ID+"/portal-links", rig.JSON{"actor": mark})))

	add := func(answer rig.Answer, status int) string {
		c.ids = append(c.ids, answer.Expect(status).Get("id").Str)
		return "/v1/webhooks/" + c.ids[len(c.ids)-1]
	}
	subscribe := func(eventType string, reply rig.Reply, fields ...rig.JSON) string {
		body := rig.JSON{"url": pr.Receiver(reply).URL + "/" + mark, "events": []string{eventType}, "description": mark, "keep_responses": true}
		for _, more := range fields {
			maps.Copy(body, more)
		}
		return add(once(c.Client).Post("/v1/webhooks", body), http.StatusCreated)
	}
	publish := func(eventType string, fields ...rig.JSON) string {
		body := c.Event(holding(mark), append(fields, rig.JSON{"type": eventType, "id": rig.Unique(mark), "subject": mark})...)
		return operator.Post("/v1/events", body).Expect(http.StatusAccepted).Get("id").Str
	}
	add(operator.WithKey(named.Get("key").Str).Post("/v1/webhooks", rig.JSON{"url": "https://example.com/" + mark, "events": []string{"*"}}), http.StatusCreated)

	working := subscribe("works", saying(200, mark), rig.JSON{"filter": rig.JSON{"note": mark}})
	c.AwaitDelivery(publish("works"), "delivered")
	c.Patch(working, rig.JSON{"filter": rig.JSON{"note": rig.JSON{"$prefix": mark}}}).Expect(http.StatusOK)
	once(c.Client).Post(working+"/secret-rotation", rig.JSON{}).Expect(http.StatusCreated)
	c.Post(working+"/test", rig.JSON{"confirm": true}).Expect(http.StatusAccepted)

	subscribe("fails", saying(500, mark))
	once(c.Client).Post(pathOf(c.AwaitDelivery(publish("fails"), "failed"))+"/retry", rig.JSON{}).Expect(http.StatusAccepted)

	subscribe("waits", postponing(mark), rig.JSON{"ordering": "subject", "rate_limit": 100})
	c.AwaitDelivery(publish("waits", rig.JSON{"revision": mark}), "pending", rig.JSON{"attempts": 1})
	c.AwaitDelivery(publish("waits"), "pending")

	consumer := subscribe("pulls", rig.Drop, pulled, rig.JSON{"keep_responses": false})
	c.AwaitDelivery(publish("pulls"), "pending")
	c.Post(consumer+"/pull", rig.JSON{"lease": "1h"}).Expect(http.StatusOK)

	c.Delete(subscribe("gone", rig.Drop)).Expect(http.StatusOK)
	operator.With("Postrider-Workspace", c.ID).Delete("/v1/events/" + publish("unmatched")).Expect(http.StatusOK)
	add(c.Post("/v1/saved-searches", rig.JSON{"name": mark, "prefilter": rig.JSON{"note": mark}, "events": []string{"works"}, "webhook_url": pr.Receiver().URL}), http.StatusOK)
	once(c.Client).Post("/v1/watchlists", rig.JSON{
		"canonical_product_id": product, "condition": "target_price", "target_price": 250, "channel": "email", "email": mark + "@example.com", "every_revision": true,
	}).Expect(http.StatusCreated)
	c.Post("/v1/watchlists", rig.JSON{
		"canonical_product_id": product, "condition": "target_price", "target_price": 250, "channel": "webhook", "every_revision": true,
	}).Expect(http.StatusCreated)
	return c
}

func openSession(t *testing.T, pr *rig.PrivateRig, link rig.Answer) (token string) {
	t.Helper()
	address, err := url.Parse(link.Expect(http.StatusCreated).Get("url").Str)
	require.NoError(t, err)
	session, err := postriderv1.NewSessionServiceClient(connect(t, pr.Rig)).RedeemPortalLink(t.Context(), &postriderv1.RedeemPortalLinkRequest{Token: address.Query().Get("token")})
	require.NoError(t, err)
	return session.GetToken()
}

// connect reaches subscriptions-svc.
func connect(t *testing.T, pr *rig.Rig) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(pr.Stack().Addrs.Subscriptions, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return conn
}

func costs(pr *rig.PrivateRig, product string, price int) rig.Answer {
	return pr.Operator.Post("/v1/snapshots", rig.JSON{"canonical_product_id": product, "price": price, "revision": rig.Unique("r")})
}

func TestAnErasedWorkspaceIsInNoTableAndNotInRedis(t *testing.T) {
	t.Parallel()
	smtpURL, _ := busyMailServer(t)
	pr := rig.Private(t, rig.Settings{Variables: map[string]string{"POSTRIDER_SMTP_URL": smtpURL}})
	product := rig.Unique("product")
	costs(pr, product, 300).Expect(http.StatusAccepted)
	c, neighbour := newTenant(t, pr, product), newTenant(t, pr, product)
	costs(pr, product, 240).Expect(http.StatusAccepted)
	shared := c.Publish(`{}`, broadcast, rig.JSON{"type": "waits", "id": "shared"})
	neighbour.AwaitDelivery(shared, "pending", rig.JSON{"attempts": 1})
	full := []string{
		"audit.entries", "audit.incidents", "audit.messages",
		"dispatcher.addresses", "dispatcher.deliveries", "dispatcher.events", "dispatcher.idempotent_replies", "dispatcher.lines", "dispatcher.perishables", "dispatcher.sources",
		"matcher.events", "matcher.idempotent_replies", "matcher.sources", "matcher.watches",
		"subscriptions.api_keys", "subscriptions.past_versions", "subscriptions.sessions", "subscriptions.subscriptions", "subscriptions.workspaces",
	}
	awaitHeld(t, pr, c.mark, full...)
	awaitHeld(t, pr, c.ID, "audit.counts", "dispatcher.claims", "dispatcher.erased_events", "dispatcher.queue", "dispatcher.usage", "matcher.backfills", "subscriptions.idempotent_replies")
	pr.Exec(stack.Matcher, `INSERT INTO matcher.deferred (position, deliveries, costly, workspace_id, event_keys) VALUES (1, 1, true, $1, '{1}')`, c.ID)

	begun := erase(pr, c.ID)
	rig.Has(t, begun, rig.JSON{"id": c.ID, "status": "erasing", "finished_at": nil, "services.#.status": []string{"erasing", "waiting", "waiting", "waiting"}})
	for _, path := range []string{"/v1/webhooks", "/v1/watchlists", "/v1/webhook-deliveries", "/v1/webhook-audit"} {
		c.Get(path).Problem(401, "unauthenticated")
		c.session.Get(path).Problem(401, "unauthenticated")
		pr.Operator.With("Postrider-Workspace", c.ID).Get(path).Problem(404, "not_found")
	}
	pr.Operator.Get("/v1/admin/workspaces/"+c.ID).Problem(404, "not_found")
	pr.Operator.Post("/v1/admin/workspaces/"+c.ID+"/keys", rig.JSON{}).Problem(404, "not_found")
	assert.Equal(t, []string{neighbour.ID}, rig.Column(pr.Operator.List("/v1/admin/workspaces", "workspaces"), "id"))
	c.TryPublish(`{}`).Problem(404, "not_found")
	rig.Has(t, c.TryPublish(`{}`, broadcast, rig.JSON{"type": "pulls", "id": "late"}).Expect(http.StatusAccepted), rig.JSON{"matched": 1})
	costs(pr, product, 230).Expect(http.StatusAccepted) // its watches may still be there, and must not refuse the neighbour's alerts
	rig.Has(t, pr.Operator.Delete("/v1/admin/workspaces/"+c.ID).Expect(http.StatusOK), rig.JSON{"requested_at": begun.Get("requested_at").Str})

	done := awaitErased(pr, c.ID)
	assert.NotEmpty(t, done.Get("finished_at").Str)
	for _, service := range done.Get("services").Array() {
		assert.Equal(t, "done", service.Get("status").Str, service.Raw)
		assert.Positive(t, service.Get("removed").Int(), service.Raw)
	}
	assert.Empty(t, pr.Holding(append(c.ids, c.mark)...))
	assert.Equal(t, theFact, pr.Holding(c.ID))
	assert.Subset(t, pr.Holding(neighbour.mark), full)
	neighbour.Get("/v1/events/" + shared).Expect(http.StatusOK)
	trail := pr.Operator.Get("/v1/admin/audit").Expect(http.StatusOK).Get(fmt.Sprintf(`entries.#(target==%q)#.action`, c.ID))
	assert.Equal(t, "workspace.erased", trail.Get("0").Str)
	assert.Contains(t, trail.Raw, "workspace.created")
}

func TestAnIDCanBeUsedAgainOnlyAfterItsErasureAndInheritsNothing(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	mark, fields := rig.Unique("mark"), rig.JSON{"id": "acme", "profile": "patient"}
	late, answer := after(saying(500, mark))
	old, oldReceiver := pr.Workspace(fields), pr.Receiver(late)
	oldHook := old.With("Idempotency-Key", "first").Post("/v1/webhooks", rig.JSON{"url": oldReceiver.URL + "/" + mark, "events": []string{"*"}, "keep_responses": true, "max_concurrency": 1})
	old.Publish(holding(mark), rig.JSON{"id": "first"})
	oldReceiver.Await(1)
	old.PublishMany(1200)

	pr.Restart(stack.Audit, func() {
		erase(pr, "acme")
		pr.Operator.Post("/v1/admin/workspaces", rig.JSON{"id": "acme", "name": "Acme"}).Problem(409, "conflict", "being erased")
		pr.Restart(stack.Matcher, func() {})
	})
	awaitErased(pr, "acme")
	assert.Empty(t, pr.Holding(mark, oldHook.Expect(http.StatusCreated).Get("id").Str))

	fresh, rx := pr.Workspace(fields), pr.Receiver()
	old.Get("/v1/webhooks").Problem(401, "unauthenticated")
	assert.Empty(t, fresh.List("/v1/webhooks", "webhooks"))
	assert.Empty(t, fresh.Deliveries(""))
	rig.Has(t, fresh.Get("/v1/webhook-usage").Expect(http.StatusOK), rig.JSON{"events_today": 0})
	fresh.With("Idempotency-Key", "first").Post("/v1/webhooks", rig.JSON{"url": rx.URL, "events": []string{"*"}}).Expect(http.StatusCreated)

	answer() // the attempt that was in flight all along ends only now
	rig.Has(t, fresh.TryPublish(`{}`, rig.JSON{"id": "first"}).Expect(http.StatusAccepted), rig.JSON{"duplicate": false, "matched": 1})
	pr.Restart(stack.Dispatcher, func() {}) // it records that outcome before it stops
	pr.Restart(stack.Matcher, func() {})    // it reads the erasure and the new workspace from one page
	rig.Await(t, func() error {
		if published := fresh.TryPublish(`{}`, rig.JSON{"id": "second"}); published.Status != http.StatusAccepted {
			return errors.New(published.String())
		}
		return nil
	})
	fresh.AwaitTotals(rig.JSON{"delivered": 2})
	assert.Len(t, oldReceiver.Requests(), 1)
	assert.Empty(t, pr.Holding(mark))
	rig.Has(t, pr.Operator.Get("/v1/admin/erasures/acme").Expect(http.StatusOK), rig.JSON{"status": "done"})
}

func TestWhatEarlierReleasesStoredIsErasedToo(t *testing.T) {
	t.Parallel()
	smtpURL, _ := busyMailServer(t)
	pr := rig.Private(t, rig.Settings{Variables: map[string]string{"POSTRIDER_SMTP_URL": smtpURL}})
	product := rig.Unique("product")
	costs(pr, product, 300).Expect(http.StatusAccepted)
	c, neighbour := newTenant(t, pr, product), pr.Workspace()
	keyed := neighbour.With("Idempotency-Key", "kept")
	subscription := rig.JSON{"url": pr.Receiver().URL, "events": []string{"*"}}
	keyed.Post("/v1/webhooks", subscription).Expect(http.StatusCreated)
	awaitHeld(t, pr, c.mark, "audit.messages")
	for _, service := range []string{stack.Subscriptions, stack.Matcher, stack.Dispatcher} {
		pr.Exec(service, `UPDATE `+service+`.idempotent_replies SET concerns = NULL`)
	}
	pr.Exec(stack.Matcher, `UPDATE matcher.backfills SET workspace_id = ''`)
	pr.Exec(stack.Audit, `UPDATE audit.messages SET workspace_id = ''`)
	pr.Exec(stack.Dispatcher, `UPDATE dispatcher.addresses SET workspace_id = ''; UPDATE dispatcher.health SET workspace_id = ''`)
	// Pruning has taken some deliveries, and left their addresses and, so far, an event.
	pr.Exec(stack.Dispatcher, `UPDATE dispatcher.deliveries SET sent_to = NULL WHERE status = 'delivered'`)
	pr.Exec(stack.Dispatcher, `INSERT INTO dispatcher.events (key, occurred_at, revision, source, id, type, audience, subject) VALUES (1, now(), 0, '', $1, 't', $2, '')`, c.mark, c.ID)

	erase(pr, c.ID)
	awaitErased(pr, c.ID)
	assert.Empty(t, pr.Holding(append(c.ids, c.mark)...))
	keyed.Post("/v1/webhooks", subscription).Problem(409, "idempotency_conflict", "erased")
	assert.Len(t, neighbour.List("/v1/webhooks", "webhooks"), 1)
}

func TestMailStopsBeforeItsServiceErases(t *testing.T) {
	t.Parallel()
	smtpURL, tries := busyMailServer(t)
	pr := rig.Private(t, rig.Settings{Variables: map[string]string{"POSTRIDER_SMTP_URL": smtpURL}})
	mark := rig.Unique("mark")
	ws := pr.Workspace(rig.JSON{"contact_email": mark + "@example.com", "profile": "single-attempt"})
	ws.Subscribe(pr.Receiver(rig.Status(500)).URL)
	ws.Publish(`{}`)
	awaitHeld(t, pr, mark, "audit.messages")

	// Without the dispatcher, the erasure never reaches audit-svc.
	pr.Restart(stack.Dispatcher, func() {
		var before int64
		pr.Restart(stack.Audit, func() {
			erase(pr, ws.ID)
			before = tries.Load()
			pr.Clock.Advance(time.Hour)
		})
		rig.Await(t, func() error {
			if places := strings.Join(pr.Holding(mark), " "); strings.Contains(places, "audit.messages") {
				return errors.New("the mail is still queued")
			}
			return nil
		})
		assert.Equal(t, before, tries.Load())
		rig.Has(t, pr.Operator.Get("/v1/admin/erasures/"+ws.ID).Expect(http.StatusOK), rig.JSON{"status": "erasing", "services.3.status": "waiting"})
	})
}

func TestAWorkspaceThatWasHeldBackIsForgottenInRedis(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Variables: map[string]string{"POSTRIDER_REQUEST_RATE": "1", "POSTRIDER_REQUEST_BURST": "100"}})
	ws := pr.Workspace()
	for ws.Get("/v1/account").Status == http.StatusOK {
		continue
	}
	rig.Await(t, func() error {
		if places := strings.Join(pr.Holding(ws.ID), " "); !strings.Contains(places, "postrider-held:") || !strings.Contains(places, "postrider:rate:") {
			return errors.New("the workspace is only in " + places)
		}
		return nil
	})
	erase(pr, ws.ID)
	awaitErased(pr, ws.ID)
	assert.Equal(t, theFact, pr.Holding(ws.ID))
}

func TestOnlyAnAdminErasesAndAViewerMayWatch(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws := pr.Workspace()
	as := func(role string) rig.Client {
		return pr.Operator.WithKey(pr.Operator.Post("/v1/admin/keys", rig.JSON{"role": role, "name": role}).Expect(http.StatusCreated).Get("key").Str)
	}
	event := ws.Publish(`{}`, rig.JSON{"subject": "s"})
	for _, caller := range []rig.Client{ws.Client, pr.Publisher(), as("viewer"), as("support")} {
		for _, path := range []string{"/v1/admin/workspaces/" + ws.ID, "/v1/events/" + event, "/v1/events?subject=s"} {
			caller.With("Postrider-Workspace", ws.ID).Delete(path).Problem(403, "scope_missing")
		}
	}
	pr.Operator.Get("/v1/admin/erasures/"+ws.ID).Problem(404, "not_found")
	pr.Operator.Delete("/v1/admin/workspaces/"+rig.Unique("nobody")).Problem(404, "not_found")

	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+as("admin").Key())
	begun, err := postriderv1.NewErasureServiceClient(connect(t, pr)).EraseWorkspace(ctx, &postriderv1.EraseWorkspaceRequest{Id: ws.ID})
	require.NoError(t, err)
	assert.Equal(t, "erasing", begun.GetStatus())
	as("viewer").Get("/v1/admin/erasures/" + ws.ID).Expect(http.StatusOK)
	pr.Publisher().Get("/v1/admin/erasures/"+ws.ID).Problem(403, "scope_missing")
}
