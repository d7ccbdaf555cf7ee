package subscriptions_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// pause asks as the dispatcher does, in the subscription's current epoch.
func (r *replica) pause(id, reason string) {
	r.t.Helper()
	destination, _ := r.destination(id)
	_, err := r.Pause(r.peer(), &peerv1.PauseRequest{SubscriptionId: id, Epoch: destination.GetEpoch(), Reason: reason})
	require.NoError(r.t, err)
}

func TestTheSystemPausesOnlyWhatHasHadNoFreshStart(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", "")
	id := r.webhook(acme, "").GetId()
	reason := func() string {
		webhook, err := r.GetWebhook(acme, &postriderv1.GetWebhookRequest{Id: id})
		require.NoError(t, err)
		return webhook.GetDisabledReason()
	}
	old, _ := r.destination(id)
	r.pause(id, "gone")
	r.pause(id, "failing")
	require.Equal(t, "gone", reason())

	r.update(acme, id, `enabled: true`)
	for _, late := range []string{id, "wh_unknown"} {
		_, err := r.Pause(r.peer(), &peerv1.PauseRequest{SubscriptionId: late, Epoch: old.GetEpoch(), Reason: "gone"})
		require.NoError(t, err)
	}
	require.Empty(t, reason())

	_, err := r.Pause(r.peer(), &peerv1.PauseRequest{SubscriptionId: id, Reason: "user"})
	requireRefusal(t, err, fault.InvalidRequest, "reason: ")
}

func TestContactsShowOnlyTheOriginAndLeaveOutTheRemoved(t *testing.T) {
	t.Parallel()
	r := start(t)
	acme := r.workspace("acme", `contact_email: "ops@acme.example"`)
	id, removed := r.webhook(acme, `description: "orders"`).GetId(), r.webhook(acme, "").GetId()
	r.remove(acme, removed)
	found, err := r.Contacts(r.peer(), &peerv1.ContactsRequest{SubscriptionIds: []string{id, removed, "wh_unknown"}})
	require.NoError(t, err)
	require.Len(t, found.GetContacts(), 1)
	requireSame(t, &peerv1.Contact{
		SubscriptionId: id, WorkspaceId: "acme", WorkspaceName: "acme",
		Email: "ops@acme.example", Origin: "https://hooks.example", Description: "orders",
	}, found.GetContacts()[0])
}
