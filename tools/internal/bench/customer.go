package bench

import (
	"context"
	"net/http"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

// customer is a workspace with subscriptions, and the load that publishes to it.
type customer struct {
	load
	workspaceID string
	// api has the workspace's key.
	api *client.Client
	// endpoint is the receiver of all its subscriptions. It does not serve yet.
	endpoint *receiver.Receiver
}

// subscribe creates a workspace for a kind of work.
func (r *rig) subscribe(ctx context.Context, w work) (*customer, error) {
	endpoint, err := r.listen(w.secure)
	if err != nil {
		return nil, err
	}
	workspace, err := r.operator.CreateWorkspace(ctx, &postriderv1.CreateWorkspaceRequest{Name: w.name})
	if err != nil {
		return nil, err
	}
	key, err := r.operator.CreateWorkspaceKey(ctx, &postriderv1.CreateWorkspaceKeyRequest{WorkspaceId: workspace.GetId()})
	if err != nil {
		return nil, err
	}
	publisher, err := r.operator.CreatePublisherKey(ctx, &postriderv1.CreatePublisherKeyRequest{})
	if err != nil {
		return nil, err
	}
	c := &customer{workspaceID: workspace.GetId(), api: r.operator.WithKey(key.GetKey()), endpoint: endpoint}
	verifiers := make([]*standardwebhooks.Webhook, w.subscriptions)
	for i := range verifiers {
		webhook, err := c.api.CreateWebhook(ctx, &postriderv1.CreateWebhookRequest{Url: endpoint.URL + subscriptionPath(i), Events: []string{eventType}})
		if err != nil {
			return nil, err
		}
		if verifiers[i], err = standardwebhooks.NewWebhook(webhook.GetSecret()); err != nil {
			return nil, err
		}
	}
	c.load = load{client: r.operator.WithKey(publisher.GetKey()), renderer: newRenderer(c.workspaceID, w), tally: newTally(w, verifiers)}
	return c, nil
}

// subscribeHealthy is subscribe with a receiver that answers at once.
func (r *rig) subscribeHealthy(ctx context.Context, w work) (*customer, error) {
	c, err := r.subscribe(ctx, w)
	if err == nil {
		c.endpoint.Serve(c.tally.receive)
	}
	return c, err
}

// hang is a receiver's handler that never answers.
func hang(r *http.Request, _ []byte) int {
	<-r.Context().Done()
	return http.StatusGatewayTimeout
}
