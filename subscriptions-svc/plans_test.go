package subscriptions_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestTheEndpointQuotaIsExactAcrossReplicas(t *testing.T) {
	t.Parallel()
	first := start(t)
	replicas := []*replica{first, startWith(t, first.cfg)}
	acme := first.workspace("acme", `plan: "pro"`)

	accepted := 0
	for _, err := range concurrently(80, func(i int) error {
		_, err := replicas[i%2].subscribeInTurn(acme)
		return err
	}) {
		if err == nil {
			accepted++
		} else {
			requireRefusal(t, err, fault.EndpointQuotaExceeded, "50")
		}
	}
	require.Equal(t, 50, accepted)
}

func TestOnlyEnabledSubscriptionsOfTheModeCountTowardsTheQuota(t *testing.T) {
	t.Parallel()
	r := start(t)
	live := r.workspace("acme", `plan: "pro" quota: {max_endpoints: 1}`)
	fillQuota := func(ctx context.Context) string {
		t.Helper()
		id := r.webhook(ctx, "").GetId()
		_, err := r.subscribe(ctx)
		requireRefusal(t, err, fault.EndpointQuotaExceeded, "1")
		return id
	}
	fillQuota(r.as(r.key("acme", `mode: "test"`).GetKey()))
	r.exec(`UPDATE subscriptions SET enabled = false WHERE id = $1`, fillQuota(live))
	r.exec(`UPDATE subscriptions SET removed_at = now() WHERE id = $1`, fillQuota(live))
	fillQuota(live)
}

func TestAQuotaOfZeroAdmitsNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	_, err := r.subscribe(r.workspace("acme", `plan: "starter" quota: {max_endpoints: 0}`))
	requireRefusal(t, err, fault.EndpointQuotaExceeded, "0")
}

func TestAPlanWithoutTheEntitlementMayReadButNotCreate(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", `plan: "free"`)
	_, err := r.subscribe(acme)
	requireRefusal(t, err, fault.EntitlementMissing, "webhooks:manage")
	_, err = r.ListWebhooks(acme, &postriderv1.ListWebhooksRequest{})
	require.NoError(t, err)
}

func TestADowngradeDuringTheDNSLookupIsNotBlockedAndHolds(t *testing.T) {
	t.Parallel()
	operator := start(t)
	acme := operator.workspace("acme", "")

	downgraded := make(chan error, 1)
	cfg := operator.cfg
	cfg.Resolver = resolver(func(host string) string {
		_, err := operator.UpdateWorkspace(operator.operator(), &postriderv1.UpdateWorkspaceRequest{Id: "acme", Plan: new("free")})
		downgraded <- err
		return knownHosts(host)
	})
	_, err := startWith(t, cfg).subscribe(acme)
	require.NoError(t, <-downgraded)
	requireRefusal(t, err, fault.EntitlementMissing, "free")
}
