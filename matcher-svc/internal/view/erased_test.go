package view

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func TestAnErasedWorkspaceMatchesNothingWhileItLeavesTheIndex(t *testing.T) {
	t.Parallel()
	subscriptionOf := func(workspaceID, id string) *peerv1.Subscription {
		return &peerv1.Subscription{Id: id, WorkspaceId: workspaceID, Enabled: true, Events: []string{"*"}}
	}
	v := New(nil)
	matched := func() (ids []string) {
		found, _ := v.Match(index.Event{Audience: index.Broadcast, Type: "t", Data: []byte(`{}`)}, &index.Meter{Unlimited: true})
		for _, subscription := range found {
			ids = append(ids, subscription.ID)
		}
		return ids
	}
	page := &peerv1.ChangesResponse{Workspaces: []*peerv1.Workspace{{Id: "acme"}, {Id: "other"}}, Subscriptions: []*peerv1.Subscription{subscriptionOf("other", "kept")}}
	for i := range 2*dropStep + 1 {
		page.Subscriptions = append(page.Subscriptions, subscriptionOf("acme", fmt.Sprint(i)))
	}
	v.apply(page)

	v.apply(&peerv1.ChangesResponse{Workspaces: []*peerv1.Workspace{{Id: "acme", Erased: true, Lapsed: true}}})
	v.DropErased()
	assert.True(t, v.HasErased())
	assert.False(t, v.HasAudience("acme"))
	assert.Equal(t, []string{"kept"}, matched())

	// A replica that lags may hear of the id's next owner before it has finished.
	v.apply(&peerv1.ChangesResponse{Workspaces: []*peerv1.Workspace{{Id: "acme"}}, Subscriptions: []*peerv1.Subscription{subscriptionOf("acme", "new")}})
	assert.False(t, v.HasErased())
	assert.ElementsMatch(t, []string{"kept", "new"}, matched())
}
