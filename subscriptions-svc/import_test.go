package subscriptions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Parts of items, in protobuf's text form.
const (
	inAcme    = `workspace_id: "acme" `
	asWebhook = inAcme + `url: "` + publicURL + `" events: "*" `
	asSearch  = inAcme + `webhook_url: "` + publicURL + `" prefilter: "{}" `
	unsigned  = asWebhook + `unsigned: true `
)

func (r *replica) tryImport(dryRun bool, items ...string) ([]string, error) {
	req := &postriderv1.ImportSubscriptionsRequest{DryRun: dryRun}
	for _, item := range items {
		req.Subscriptions = append(req.Subscriptions, parse[postriderv1.ImportedSubscription](r.t, item))
	}
	reply, err := r.ImportSubscriptions(r.operator(), req)
	return reply.GetIds(), err
}

func (r *replica) importAll(items ...string) []string {
	r.t.Helper()
	ids, err := r.tryImport(false, items...)
	require.NoError(r.t, err)
	require.Len(r.t, ids, len(items))
	return ids
}

func (r *replica) unsealed(id string) *peerv1.Credentials {
	r.t.Helper()
	_, credentials := r.destination(id)
	return credentials
}

func TestMovingCredentialsOutOfAURLKeepsItsEscapes(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	ids := r.importAll(inAcme + `url: "https://me:pw@hooks.example/a%2fb/Köln?q=%2f" events: "*" unsigned: true`)
	got, err := r.GetWebhook(acme, &postriderv1.GetWebhookRequest{Id: ids[0]})
	require.NoError(t, err)
	require.Equal(t, "https://hooks.example/a%2fb/K%C3%B6ln?q=%2f", got.GetUrl())
}

func TestAnImportKeepsIDsKeysAndStateAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	r.workspace("unentitled", `plan: "free" quota: {max_endpoints: 1}`)
	_, private, err := profile.NewPrivateKey(profile.Ed25519)
	require.NoError(t, err)
	items := []string{
		inAcme + `id: "old:1" url: "https://me:p%40ss@intranet.example/in?a=b" events: "a.*" secret: "whsec_c2VjcmV0"
			filter: '{"a": "\\u0000"}' description: "\"{,}\\" enabled: false disabled_reason: "gone" created_at: {seconds: 1 nanos: 1999}`,
		asWebhook + fmt.Sprintf(`id: "old:2" enabled: true private_key: %q`, private),
		asSearch + `name: "Old search" unsigned: true`,
		`workspace_id: "unentitled" id: "old:3" url: "https://hooks.example" events: "*" unsigned: true`,
	}
	_, err = r.tryImport(true, items...)
	require.NoError(t, err)
	require.Empty(t, r.changes(0, 10).GetSubscriptions())
	r.exec(`DELETE FROM outbox`) // rows that were only taken would return after their lease

	ids := r.importAll(items...)
	got, err := r.GetWebhook(acme, &postriderv1.GetWebhookRequest{Id: "old:1"})
	require.NoError(t, err)
	requireSame(t, parse[postriderv1.Webhook](t, `id: "old:1" url: "https://intranet.example/in?a=b" events: "a.*" headers: "Authorization"
		filter: '{"a": "\\u0000"}' description: "\"{,}\\" max_concurrency: 32 signature: "hmac" disabled_reason: "gone"
		ordering: "none" created_at: {seconds: 1 nanos: 1000}`), got)
	requireSame(t, parse[peerv1.Credentials](t, `current: {hmac_secret: "whsec_c2VjcmV0"}
		headers: {key: "Authorization" value: "Basic bWU6cEBzcw=="}`), r.unsealed("old:1"))
	got, err = r.GetWebhook(acme, &postriderv1.GetWebhookRequest{Id: "old:2"})
	require.NoError(t, err)
	require.Equal(t, standardPublicKey(t, private), got.GetPublicKey())

	position := r.changes(0, 0).GetPosition()
	require.Equal(t, ids, r.importAll(items...))
	require.Empty(t, r.changes(position, 10).GetSubscriptions())
	require.ElementsMatch(t, []string{
		"acme test=false operator webhook.imported acme", "unentitled test=false operator webhook.imported unentitled",
	}, r.trail())

	require.Nil(t, r.unsealed(ids[2]).GetCurrent())
	secret := r.save(acme, "Old search", `{}`).GetSecret()
	require.NotEmpty(t, secret)
	require.Equal(t, secret, r.unsealed(ids[2]).GetCurrent().GetHmacSecret())
	require.Equal(t, secret, r.save(acme, "Old search", `{}`).GetSecret())
	require.Nil(t, r.stored(ids[2]).GetSubscription().GetBackfill())

	position = r.changes(0, 0).GetPosition()
	r.importAll(items[2], asWebhook+`id: "old:2" unsigned: true`)
	require.Empty(t, r.changes(position, 10).GetSubscriptions(), "importing as unsigned keeps a later key")
	require.Equal(t, secret, r.unsealed(ids[2]).GetCurrent().GetHmacSecret())
}

func TestImportingAgainCancelsAndRestartsAsAChangeDoes(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", `profile: "hintadata"`)
	expect := func(item string, cancels, restarts bool) {
		t.Helper()
		r.importAll(`id: "a" ` + item)
		d := r.stored("a")
		row := d.GetSubscription()
		require.Equal(t, r.changes(0, 0).GetPosition(), row.GetPosition(), item)
		require.Equal(t, cancels, row.GetGeneration() == row.GetPosition(), item)
		require.Equal(t, restarts, d.GetEpoch() == row.GetPosition(), item)
		require.False(t, row.GetRemoved())
	}
	expect(unsigned, true, true)
	expect(asWebhook+`secret: "s"`, false, false)
	expect(unsigned+`enabled: false`, false, false)
	expect(unsigned+`filter: '{"a":1}'`, true, false)
	require.False(t, r.stored("a").GetSubscription().GetEnabled())
	expect(unsigned+`filter: '{"a":1}' enabled: true`, false, true)
	expect(strings.Replace(unsigned, "/in", "/moved", 1), true, true)
	r.remove(acme, "a")
	expect(strings.Replace(unsigned, "/in", "/moved", 1), true, true)
}

func TestARefusedImportNamesEveryBadItemAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.save(r.workspace("acme", ""), "Taken", `{}`)
	foreign := r.webhook(r.workspace("other", ""), "").GetId()
	inTestMode := r.webhook(r.as(r.key("acme", `mode: "test"`).GetKey()), "").GetId()
	position := r.changes(0, 0).GetPosition()

	good := []string{unsigned + `id: "a"`, asSearch + `unsigned: true name: "A b"`}
	items, want := slices.Clone(good), []string(nil)
	for _, tc := range []struct {
		item, field string
		code        fault.Code
	}{
		{asWebhook, "secret", fault.InvalidRequest},
		{unsigned + `secret: "whsec_c2VjcmV0"`, "secret", fault.InvalidRequest},
		{asWebhook + `secret: "whsec_"`, "secret", fault.InvalidRequest},
		{asWebhook + `secret: "whsec_!!!!"`, "secret", fault.InvalidRequest},
		{asWebhook + `secret: "v1,whsec_c2VjcmV0"`, "secret", fault.InvalidRequest},
		{asWebhook + `private_key: "whsk_AAAA"`, "private_key", fault.InvalidRequest},
		{asWebhook + `secret: "whsec_c2VjcmV0\n"`, "secret", fault.InvalidRequest},
		{unsigned + `signature: "ed25519"`, "signature", fault.InvalidRequest},
		{unsigned + `name: "mixed"`, "url", fault.InvalidRequest},
		{unsigned + `max_concurrency: 257`, "max_concurrency", fault.InvalidRequest},
		{unsigned + `filter: "[]"`, "filter", fault.InvalidRequest},
		{unsigned + `enabled: true disabled_reason: "gone"`, "disabled_reason", fault.InvalidRequest},
		{unsigned + `id: "a b"`, "id", fault.InvalidRequest},
		{unsigned + `id: "a"`, "id", fault.InvalidRequest},
		{unsigned + fmt.Sprintf("id: %q", foreign), "id", fault.Conflict},
		{unsigned + fmt.Sprintf("id: %q", inTestMode), "id", fault.Conflict},
		{asSearch + `unsigned: true`, "name", fault.InvalidRequest},
		{asSearch + `unsigned: true name: "a-b"`, "name", fault.InvalidRequest},
		{asSearch + `unsigned: true name: "taken!"`, "name", fault.Conflict},
		{strings.Replace(unsigned, "acme", "nobody", 1), "workspace_id", fault.NotFound},
		{strings.Replace(unsigned, "https:", "http:", 1), "url", fault.DestinationDenied},
		{strings.Replace(unsigned, "//", "//me@", 1) + `headers: {key: "authorization" value: "x"}`, "url", fault.InvalidRequest},
	} {
		_, err := r.tryImport(true, good[0], good[1], tc.item)
		requireRefusal(t, err, tc.code, "subscriptions[2]."+tc.field)
		want = append(want, fmt.Sprintf("subscriptions[%d].%s", len(items), tc.field))
		items = append(items, tc.item)
	}
	for len(items) < 1000 {
		want = append(want, fmt.Sprintf("subscriptions[%d]", len(items)))
		items = append(items, asWebhook)
	}
	_, err := r.tryImport(false, items...)
	for _, named := range want {
		requireRefusal(t, err, fault.InvalidRequest, named)
	}
	require.NotContains(t, err.Error(), "subscriptions[1]")
	require.NotContains(t, err.Error(), "c2VjcmV0")
	require.Equal(t, position, r.changes(0, 0).GetPosition())
}

func TestAnImportKeepsToTheEndpointQuota(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.workspace("acme", `quota: {max_endpoints: 2}`)
	r.importAll(unsigned + `id: "a"`)
	_, err := r.tryImport(false, unsigned+`id: "a"`, unsigned, unsigned+`enabled: false`, unsigned)
	requireRefusal(t, err, fault.EndpointQuotaExceeded, "subscriptions[3]")
	require.Equal(t, 1, strings.Count(err.Error(), "subscriptions["))
	r.importAll(unsigned, unsigned, unsigned+`id: "a" enabled: false`)
}

func TestAKeyWithWhiteSpaceAroundItIsRefusedByName(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.workspace("acme", `profile: "hintadata"`)
	for _, key := range []string{`secret: "abc\n"`, `secret: "abc\r\n"`, `secret: " abc"`, `secret: "abc\u00a0"`, `private_key: "whsk_abc=\n"`} {
		_, err := r.tryImport(false, asWebhook+key)
		require.ErrorContains(t, err, "white space", key)
	}
	r.importAll(asWebhook + `secret: "their secret"`)
}
