package subscriptions_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/outbox"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// trail takes the records of workspaces' trails from the outbox, oldest first.
func (r *replica) trail() []string {
	r.t.Helper()
	taken, err := r.Take(r.peer(), &peerv1.TakeRequest{Topic: string(outbox.Audit)})
	require.NoError(r.t, err)
	var trail []string
	for _, row := range taken.GetRows() {
		var records peerv1.AuditRecords
		require.NoError(r.t, proto.Unmarshal(row.GetPayload(), &records))
		for _, e := range records.GetRecords() {
			if e.GetWorkspaceId() == "" {
				continue
			}
			trail = append(trail, fmt.Sprintf("%s test=%t %s %s %s", e.GetWorkspaceId(), e.GetTestMode(), e.GetActor(), e.GetAction(), e.GetTarget()))
		}
	}
	return trail
}

func TestEachStepInAWebhooksLifeIsAuditedOnce(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.workspace("acme", "")
	acme := r.operatorIn("acme")
	id := r.webhook(acme, "").GetId()
	for _, fields := range []string{``, `events: "*"`, `description: "a" enabled: false`, `enabled: false`, `enabled: true`} {
		r.update(acme, id, fields)
	}
	require.NoError(t, r.cancel(acme, r.prepare(acme, id)))
	require.NoError(t, r.activate(acme, r.prepare(acme, id)))
	r.pause(id, "gone")
	r.remove(acme, id)

	var want []string
	for _, step := range []string{
		"operator webhook.created", "operator webhook.updated", "operator webhook.paused", "operator webhook.resumed",
		"operator webhook.rotation_prepared", "operator webhook.rotation_cancelled",
		"operator webhook.rotation_prepared", "operator webhook.rotation_activated",
		"system webhook.paused", "operator webhook.deleted",
	} {
		want = append(want, "acme test=false "+step+" "+id)
	}
	require.Equal(t, want, r.trail()[2:])
}

func TestEachCommittedChangeIsAuditedInItsOwnWorkspaceAndMode(t *testing.T) {
	t.Parallel()
	r := start(t)
	for _, id := range []string{"other", "acme"} {
		_, err := r.CreateWorkspace(r.operator(), &postriderv1.CreateWorkspaceRequest{Id: &id, Name: id})
		require.NoError(t, err)
	}
	_, err := r.UpdateWorkspace(r.operatorIn("other"), parse[postriderv1.UpdateWorkspaceRequest](t, `id: "acme" quota: {max_endpoints: 1}`))
	require.NoError(t, err)
	key := r.key("acme", `mode: "test"`)
	actor := r.identify(key.GetKey(), "").GetActor()
	webhook := r.webhook(r.as(key.GetKey()), "")
	_, err = r.subscribe(r.as(key.GetKey()))
	requireRefusal(t, err, fault.EndpointQuotaExceeded, "")
	_, err = r.RevokeKey(r.operator(), &postriderv1.RevokeKeyRequest{Id: key.GetId()})
	require.NoError(t, err)

	require.Equal(t, []string{
		"other test=false operator workspace.created other",
		"acme test=false operator workspace.created acme",
		"acme test=false operator workspace.updated acme",
		"acme test=true operator key.created " + key.GetId(),
		"acme test=true " + actor + " webhook.created " + webhook.GetId(),
		"acme test=true operator key.revoked " + key.GetId(),
	}, r.trail())
}

func TestNoTableHoldsASecretOrAKeyInPlainForm(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	publisher, err := r.CreatePublisherKey(r.operator(), &postriderv1.CreatePublisherKeyRequest{})
	require.NoError(t, err)
	hmac := r.webhook(once(acme, "create"), `headers: {key: "Authorization" value: "hunter2-hunter2"}`)
	_, ed25519 := r.destination(r.webhook(acme, `signature: "ed25519"`).GetId())
	secrets := []string{
		operatorKey, serviceToken, publisher.GetKey(), r.key("acme", "").GetKey(), r.key("acme", `key: "an-adopted-key"`).GetKey(),
		"hunter2-hunter2",
		strings.TrimPrefix(r.prepare(once(acme, "prepare"), hmac.GetId()).GetSecret(), "whsec_"),
		strings.TrimPrefix(hmac.GetSecret(), "whsec_"),
		strings.TrimPrefix(ed25519.GetCurrent().GetEd25519PrivateKey(), "whsk_"),
	}

	var tables, rows []string
	require.NoError(t, r.db.Select(t.Context(), &tables, `SELECT tablename FROM pg_tables WHERE schemaname = current_schema`))
	for _, table := range tables {
		var more []string
		require.NoError(t, r.db.Select(t.Context(), &more, `SELECT t::text FROM `+table+` t`))
		rows = append(rows, more...)
	}
	dump := strings.Join(rows, "\n")
	// The dump shows text as it is, and bytea in hex.
	require.Contains(t, dump, hmac.GetId())
	require.Contains(t, dump, hex.EncodeToString([]byte("webhook.created")))
	for _, secret := range secrets {
		require.NotContains(t, dump, secret)
		require.NotContains(t, dump, hex.EncodeToString([]byte(secret)))
	}
}
