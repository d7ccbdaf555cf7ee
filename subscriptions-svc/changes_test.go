package subscriptions_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (r *replica) tryUpdate(ctx context.Context, id, fields string) (*postriderv1.Webhook, error) {
	return r.UpdateWebhook(ctx, parse[postriderv1.UpdateWebhookRequest](r.t, fmt.Sprintf("id: %q %s", id, fields)))
}

func (r *replica) update(ctx context.Context, id, fields string) *postriderv1.Webhook {
	r.t.Helper()
	webhook, err := r.tryUpdate(ctx, id, fields)
	require.NoError(r.t, err, fields)
	return webhook
}

func (r *replica) remove(ctx context.Context, id string) {
	r.t.Helper()
	removed, err := r.DeleteWebhook(ctx, &postriderv1.DeleteWebhookRequest{Id: id})
	require.NoError(r.t, err)
	require.Equal(r.t, id, removed.GetDeleted())
}

func (r *replica) updateWorkspace(fields string) {
	r.t.Helper()
	_, err := r.UpdateWorkspace(r.operator(), parse[postriderv1.UpdateWorkspaceRequest](r.t, fields))
	require.NoError(r.t, err)
}

func (r *replica) changes(since int64, limit int32) *peerv1.ChangesResponse {
	r.t.Helper()
	page, err := r.Changes(r.peer(), &peerv1.ChangesRequest{Since: since, Limit: limit})
	require.NoError(r.t, err)
	return page
}

func TestOnlyTheFieldsSentChangeAndNullClearsOne(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	want := r.webhook(acme, `description: "a" rate_limit: 5 max_concurrency: 7 headers: {key: "X-A" value: "1"}`)
	id, secret := want.GetId(), want.GetSecret()

	want.Secret, want.Events, want.Headers = nil, []string{"order.*"}, []string{"X-B"}
	requireSame(t, want, r.update(acme, id, `events: "order.*" headers: {key: "X-B" value: "2"}`))
	_, credentials := r.destination(id)
	require.Equal(t, map[string]string{"X-B": "2"}, credentials.GetHeaders())

	want.Description, want.RateLimit, want.MaxConcurrency, want.Headers = nil, nil, 32, nil
	r.update(acme, id, `update_mask: {paths: ["description", "rate_limit", "max_concurrency", "headers"]}`)
	stored, err := r.GetWebhook(acme, &postriderv1.GetWebhookRequest{Id: id})
	require.NoError(t, err)
	requireSame(t, want, stored)
	_, credentials = r.destination(id)
	require.Empty(t, credentials.GetHeaders())
	require.Equal(t, secret, credentials.GetCurrent().GetHmacSecret())
}

func TestARefusedChangeChangesNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	id := r.webhook(acme, "").GetId()
	before, _ := r.destination(id)
	for fields, detail := range map[string]string{
		`url: "ftp://hooks.example" enabled: false`:      "url: it must start with https://",
		`update_mask: {paths: "url"}`:                    "url: ",
		`update_mask: {paths: "events"}`:                 "events: must have at least 1 item",
		`update_mask: {paths: "enabled"}`:                "enabled: must be true or false",
		`events: "a..b"`:                                 "events[0]: ",
		`headers: {key: "webhook-signature" value: "a"}`: "headers: ",
	} {
		_, err := r.tryUpdate(acme, id, fields)
		requireRefusal(t, err, fault.InvalidRequest, detail)
	}
	_, err := r.tryUpdate(acme, id, `url: "https://intranet.example/"`)
	requireRefusal(t, err, fault.DestinationDenied, "url: ")
	after, _ := r.destination(id)
	requireSame(t, before, after)
}

func TestOnlyARealChangeCancelsWhatIsQueuedAndANewURLOrAResumeEndsACooldown(t *testing.T) {
	t.Parallel()
	r := start(t)
	for profile, cancelOnChange := range map[string]bool{"hintadata": true, "standard": false} {
		ctx := r.workspace(profile, fmt.Sprintf("profile: %q", profile))
		id := r.webhook(ctx, `events: "a"`).GetId()
		for _, step := range []struct {
			fields         string
			cancels, fresh bool
		}{
			{fields: fmt.Sprintf(`url: %q events: ["a", "*", "a"] description: "b" rate_limit: 1`, publicURL)},
			{fields: `events: "a"`, cancels: true},
			{fields: `url: "https://hooks.example/moved"`, cancels: true, fresh: true},
			{fields: `enabled: true`, fresh: true},
			{fields: `enabled: false`},
			{fields: `enabled: true`, fresh: true},
		} {
			before, _ := r.destination(id)
			r.update(ctx, id, step.fields)
			after, _ := r.destination(id)
			generation, epoch := before.GetSubscription().GetGeneration(), before.GetEpoch()
			if step.cancels && cancelOnChange {
				generation = after.GetSubscription().GetPosition()
			}
			if step.fresh {
				epoch = after.GetSubscription().GetPosition()
			}
			require.Greater(t, after.GetSubscription().GetPosition(), before.GetSubscription().GetPosition())
			require.Equal(t, generation, after.GetSubscription().GetGeneration(), "%s: %s", profile, step.fields)
			require.Equal(t, epoch, after.GetEpoch(), "%s: %s", profile, step.fields)
		}
	}
}

func TestResumingIsSubjectToTheEndpointQuota(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", `quota: {max_endpoints: 1}`)
	first := r.webhook(acme, "").GetId()
	require.Equal(t, "user", r.update(acme, first, `enabled: false`).GetDisabledReason())
	second := r.webhook(acme, "").GetId()
	r.update(acme, second, `enabled: true`)
	_, err := r.tryUpdate(acme, first, `enabled: true`)
	requireRefusal(t, err, fault.EndpointQuotaExceeded, "")

	r.remove(acme, second)
	resumed := r.update(acme, first, `enabled: true`)
	require.True(t, resumed.GetEnabled())
	require.Nil(t, resumed.DisabledReason)
}

func TestWithoutTheEntitlementACustomerMayOnlyPauseAndDelete(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	id := r.webhook(acme, "").GetId()
	rotation := r.prepare(acme, id)
	r.updateWorkspace(`id: "acme" plan: "free"`)
	for _, fields := range []string{`description: "a"`, `enabled: true`, `enabled: false events: "a"`} {
		_, err := r.tryUpdate(acme, id, fields)
		requireRefusal(t, err, fault.EntitlementMissing, "")
	}
	requireRefusal(t, r.activate(acme, rotation), fault.EntitlementMissing, "")
	require.False(t, r.update(acme, id, `enabled: false events: "*"`).GetEnabled())
	r.remove(acme, id)
}

func TestARemovedOrForeignWebhookIsNotFoundAndATombstoneKeepsNoSecret(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	id := r.webhook(acme, `headers: {key: "X-A" value: "1"}`).GetId()
	rotation := r.prepare(acme, id)
	requireNotFound := func(ctx context.Context) {
		_, get := r.GetWebhook(ctx, &postriderv1.GetWebhookRequest{Id: id})
		_, update := r.tryUpdate(ctx, id, `enabled: true`)
		_, remove := r.DeleteWebhook(ctx, &postriderv1.DeleteWebhookRequest{Id: id})
		_, prepare := r.PrepareRotation(ctx, &postriderv1.PrepareRotationRequest{Id: id})
		for _, err := range []error{get, update, remove, prepare, r.activate(ctx, rotation), r.cancel(ctx, rotation)} {
			requireRefusal(t, err, fault.NotFound, id)
		}
	}
	requireNotFound(r.workspace("other", ""))
	requireNotFound(r.as(r.key("acme", `mode: "test"`).GetKey()))
	head := r.changes(0, 0).GetPosition()
	r.remove(acme, id)
	requireNotFound(acme)

	require.True(t, r.changes(head, 10).GetSubscriptions()[0].GetRemoved())
	_, credentials := r.destination(id)
	requireSame(t, &peerv1.Credentials{}, credentials)
	var prepared int
	require.NoError(t, r.db.Get(t.Context(), &prepared, `SELECT count(*) FROM prepared_rotations`))
	require.Zero(t, prepared)
}

func TestTheFeedShowsPausesAndLapsesThatHaveEnded(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	id := r.webhook(acme, "").GetId()
	began := r.clock.Now().UnixMicro()
	for _, off := range []bool{true, true, false, true} {
		r.update(acme, id, fmt.Sprint("enabled: ", !off))
		r.updateWorkspace(fmt.Sprint(`id: "acme" lapsed: `, off))
	}
	page := r.changes(0, 10)
	for _, intervals := range [][]*peerv1.Interval{page.GetSubscriptions()[0].GetPauses(), page.GetWorkspaces()[0].GetLapses()} {
		require.Len(t, intervals, 2)
		require.IsNonDecreasing(t, []int64{began, intervals[0].GetStart(), intervals[0].GetEnd(), intervals[1].GetStart()})
		require.Zero(t, intervals[1].GetEnd())
	}
}

func TestAPauseIsRecordedAsEndingAfterTheResumeHasCommitted(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	id := r.webhook(acme, "").GetId()
	r.update(acme, id, `enabled: false`)
	before := r.clock.Now()
	r.update(acme, id, `enabled: true`)
	require.Greater(t, r.stored(id).GetSubscription().GetPauses()[0].GetEnd(), before.Add(3*time.Second).UnixMicro())
}
