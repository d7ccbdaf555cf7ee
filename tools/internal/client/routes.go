package client

import (
	"context"
	"net/http"
	"net/url"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// The publishing routes, for callers of Do.
const (
	EventsPath = "/v1/events"
	BatchPath  = "/v1/events/batch"
)

// CreateWorkspace needs the operator key.
func (c *Client) CreateWorkspace(ctx context.Context, req *postriderv1.CreateWorkspaceRequest) (*postriderv1.Workspace, error) {
	return call(ctx, c, http.MethodPost, "/v1/admin/workspaces", req, &postriderv1.Workspace{})
}

// CreateWorkspaceKey needs the operator key.
func (c *Client) CreateWorkspaceKey(ctx context.Context, req *postriderv1.CreateWorkspaceKeyRequest) (*postriderv1.Key, error) {
	path := "/v1/admin/workspaces/" + url.PathEscape(req.GetWorkspaceId()) + "/keys"
	return call(ctx, c, http.MethodPost, path, req, &postriderv1.Key{})
}

// CreatePublisherKey needs the operator key.
func (c *Client) CreatePublisherKey(ctx context.Context, req *postriderv1.CreatePublisherKeyRequest) (*postriderv1.Key, error) {
	return call(ctx, c, http.MethodPost, "/v1/admin/keys", req, &postriderv1.Key{})
}

// CreateWebhook needs a workspace key.
func (c *Client) CreateWebhook(ctx context.Context, req *postriderv1.CreateWebhookRequest) (*postriderv1.Webhook, error) {
	return call(ctx, c, http.MethodPost, "/v1/webhooks", req, &postriderv1.Webhook{})
}

// ListWebhooks returns the page at offset, which is empty for the first. It needs a workspace key.
func (c *Client) ListWebhooks(ctx context.Context, offset string) (*postriderv1.ListWebhooksResponse, error) {
	return call(ctx, c, http.MethodGet, "/v1/webhooks?offset="+url.QueryEscape(offset), nil, &postriderv1.ListWebhooksResponse{})
}

// Publish needs a publisher key or the operator key.
func (c *Client) Publish(ctx context.Context, req *postriderv1.PublishRequest) (*postriderv1.PublishResponse, error) {
	return call(ctx, c, http.MethodPost, EventsPath, req, &postriderv1.PublishResponse{})
}

// ImportSubscriptions needs the operator key.
func (c *Client) ImportSubscriptions(ctx context.Context, req *postriderv1.ImportSubscriptionsRequest) (*postriderv1.ImportSubscriptionsResponse, error) {
	return call(ctx, c, http.MethodPost, "/v1/admin/subscriptions/import", req, &postriderv1.ImportSubscriptionsResponse{})
}

// GetMetrics needs a workspace key.
func (c *Client) GetMetrics(ctx context.Context) (*postriderv1.Metrics, error) {
	return call(ctx, c, http.MethodGet, "/v1/webhook-metrics", nil, &postriderv1.Metrics{})
}
