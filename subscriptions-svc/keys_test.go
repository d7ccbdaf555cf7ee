package subscriptions_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (r *replica) identify(key, workspaceID string) *peerv1.IdentifyResponse {
	r.t.Helper()
	identity, err := r.Identify(r.peer(), &peerv1.IdentifyRequest{KeyHash: auth.HashKey(key), WorkspaceId: workspaceID})
	require.NoError(r.t, err)
	return identity
}

func TestIdentifyTellsEachKindOfKey(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.workspace("acme", "")
	r.workspace("other", "")
	publisher, err := r.CreatePublisherKey(r.operator(), &postriderv1.CreatePublisherKeyRequest{})
	require.NoError(t, err)
	require.Equal(t, "publisher", publisher.GetKind())
	reader := r.key("acme", `mode: "test" scopes: ["webhooks:read", "webhooks:read"]`)

	for _, tc := range []struct{ key, header, want string }{
		{operatorKey, "", `role: ROLE_OPERATOR actor: "operator"`},
		{operatorKey, "acme", `role: ROLE_OPERATOR actor: "operator" workspace_id: "acme"`},
		{operatorKey, "nobody", `role: ROLE_OPERATOR actor: "operator"`},
		{publisher.GetKey(), "acme", `role: ROLE_PUBLISHER`},
		{reader.GetKey(), "other", `role: ROLE_WORKSPACE workspace_id: "acme" test_mode: true scopes: "webhooks:read"`},
		{reader.GetId(), "acme", ``},
	} {
		want, got := parse[peerv1.IdentifyResponse](t, tc.want), r.identify(tc.key, tc.header)
		if want.GetRole() != postriderv1.Role_ROLE_UNSPECIFIED && want.GetActor() == "" {
			require.Regexp(t, `^key:[0-9a-f]{16}$`, got.GetActor())
			want.Actor = got.GetActor()
		}
		requireSame(t, want, got)
	}
}

func TestAKeyMayDoOnlyWhatItsScopesAndRoleAllow(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	require.Len(t, r.key("acme", "").GetScopes(), 4)

	_, err := r.subscribe(r.as(r.key("acme", `scopes: "webhooks:read"`).GetKey()))
	requireRefusal(t, err, fault.ScopeMissing, "webhooks:write")
	_, err = r.ListKeys(acme, &postriderv1.ListKeysRequest{})
	requireRefusal(t, err, fault.ScopeMissing, "operator")
	_, err = r.Destinations(r.operator(), &peerv1.DestinationsRequest{})
	requireRefusal(t, err, fault.ScopeMissing, "own services")
}

func TestAKeyIsAdoptedOnlyIfItIsWellFormedAndNew(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.workspace("acme", "")
	r.workspace("other", "")
	adopt := func(workspaceID, key string) error {
		_, err := r.CreateWorkspaceKey(r.operator(), &postriderv1.CreateWorkspaceKeyRequest{WorkspaceId: workspaceID, Key: &key})
		return err
	}
	for _, key := range []string{
		"old/key=", "pz_Ab3-x_9", "123e4567-e89b-12d3-a456-426614174000", "17|aB+c/D==", "id:secret", "eyJh.eyJz.c2ln", strings.Repeat("~", 4096),
	} {
		require.NoError(t, adopt("acme", key))
		r.webhook(r.as(key), "")
	}
	for _, key := range []string{"", "7 bytes", "1234567", "has a space", "line-break\n", "naïve-key", strings.Repeat("k", 4097)} {
		requireRefusal(t, adopt("acme", key), fault.InvalidRequest, "key:")
	}
	for _, key := range []string{"old/key=", operatorKey, serviceToken} {
		requireRefusal(t, adopt("other", key), fault.Conflict, "key:")
	}
	requireRefusal(t, adopt("nobody", "a-fresh-key"), fault.NotFound, "nobody")
}

func TestARevokedKeyStopsWithinFiveSecondsAndForGood(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.workspace("acme", "")
	key := r.key("acme", "")
	r.webhook(r.as(key.GetKey()), "")

	revoked, err := r.RevokeKey(r.operator(), &postriderv1.RevokeKeyRequest{Id: key.GetId()})
	require.NoError(t, err)
	require.Equal(t, key.GetId(), revoked.GetDeleted())
	r.clock.Advance(5 * time.Second)
	_, err = r.subscribe(r.as(key.GetKey()))
	requireRefusal(t, err, fault.Unauthenticated, "revoked")

	_, err = r.RevokeKey(r.operator(), &postriderv1.RevokeKeyRequest{Id: key.GetId()})
	requireRefusal(t, err, fault.NotFound, "no key")
	_, err = r.CreateWorkspaceKey(r.operator(), &postriderv1.CreateWorkspaceKeyRequest{WorkspaceId: "acme", Key: key.Key})
	requireRefusal(t, err, fault.Conflict, "revoked")
}

func TestTheListOfKeysLeavesOutRevokedOnesAndTheKeysThemselves(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.workspace("other", "")
	_, err := r.CreateWorkspace(r.operator(), &postriderv1.CreateWorkspaceRequest{Id: new("acme"), Name: "Acme"})
	require.NoError(t, err)
	older, revoked, newer := r.key("acme", `name: "CI"`), r.key("acme", ""), r.key("acme", "")
	_, err = r.RevokeKey(r.operator(), &postriderv1.RevokeKeyRequest{Id: revoked.GetId()})
	require.NoError(t, err)

	req := &postriderv1.ListKeysRequest{WorkspaceId: "acme", Limit: new(int32(1))}
	for _, want := range []*postriderv1.Key{newer, older} {
		page, err := r.ListKeys(r.operator(), req)
		require.NoError(t, err)
		want.Key = nil
		requireSame(t, want, page.GetKeys()[0])
		req.Offset = page.GetNextOffset()
	}
	require.Empty(t, req.GetOffset())

	all, err := r.ListKeys(r.operator(), &postriderv1.ListKeysRequest{})
	require.NoError(t, err)
	require.Len(t, all.GetKeys(), 3)
}
