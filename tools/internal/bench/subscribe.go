package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/internal/profile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

// customer is a workspace with subscriptions, and the load that publishes to it.
type customer struct {
	load
	workspaceID string
	// subscriptionIDs leaves out any that were imported.
	subscriptionIDs []string
	// api has the workspace's key.
	api *client.Client
	// endpoint is the receiver of all its subscriptions. It does not serve yet.
	endpoint *receiver.Receiver
	// broker, if the workload has one, gets the deliveries in place of endpoint.
	broker *broker
}

// subscribe creates a workspace with the workload's subscriptions.
func (h *harness) subscribe(ctx context.Context, w workload) (*customer, error) {
	endpoint, err := h.listen(w.secure)
	if err != nil {
		return nil, err
	}
	workspace, err := h.operator.CreateWorkspace(ctx, &postriderv1.CreateWorkspaceRequest{Name: w.name, Profile: w.profile})
	if err != nil {
		return nil, err
	}
	key, err := h.operator.CreateWorkspaceKey(ctx, &postriderv1.CreateWorkspaceKeyRequest{WorkspaceId: workspace.GetId()})
	if err != nil {
		return nil, err
	}
	publisher, err := h.operator.CreatePublisherKey(ctx, &postriderv1.CreatePublisherKeyRequest{})
	if err != nil {
		return nil, err
	}
	c := &customer{workspaceID: workspace.GetId(), api: h.operator.WithKey(key.GetKey()), endpoint: endpoint}
	if w.pulled || w.subjects > 0 {
		if account, err := c.api.GetAccount(ctx, &postriderv1.GetAccountRequest{}); err != nil || len(account.GetDestinations()) == 0 {
			return nil, cmp.Or(err, errOlderBuild)
		}
	}
	if w.broker != nil {
		if c.broker, err = h.startBroker(ctx, w, c.api); err != nil {
			return nil, err
		}
	}
	verifiers := make([]*standardwebhooks.Webhook, w.subscriptions)
	for i := range verifiers {
		request := w.subscription(endpoint.URL + subscriptionPath(i))
		if c.broker != nil {
			request.Url, request.Destination = "", c.broker.destination
		}
		webhook, err := c.api.CreateWebhook(ctx, request)
		if err != nil {
			return nil, err
		}
		c.subscriptionIDs = append(c.subscriptionIDs, webhook.GetId())
		if verifiers[i], err = standardwebhooks.NewWebhook(webhook.GetSecret()); err != nil {
			return nil, err
		}
	}
	c.load = load{client: h.operator.WithKey(publisher.GetKey()), renderer: newRenderer(c.workspaceID, w), tracker: newTracker(w, verifiers)}
	if w.relayed {
		if err := h.startOutbox(ctx); err != nil {
			return nil, err
		}
		c.insert = h.outbox.inserter(c.workspaceID, c.renderer)
	}
	return c, nil
}

var errOlderBuild = errors.New("this build lacks the ordering, the destination or the relay")

func (w workload) subscription(url string) *postriderv1.CreateWebhookRequest {
	request := &postriderv1.CreateWebhookRequest{Url: url, Events: []string{eventType}}
	if w.pulled {
		request.Url, request.Destination = "", &postriderv1.Destination{Type: profile.DestinationPull}
	}
	if w.subjects > 0 {
		request.Ordering, request.MaxConcurrency = new("subject"), new(int32(w.subjects))
	}
	return request
}

// subscribeHealthy is subscribe with a receiver that answers at once.
func (h *harness) subscribeHealthy(ctx context.Context, w workload) (*customer, error) {
	c, err := h.subscribe(ctx, w)
	if err == nil {
		c.endpoint.Serve(c.tracker.receive)
	}
	return c, err
}

const metricsPoll = 200 * time.Millisecond

// deliver publishes at least that many events, and waits until the receiver and the metrics have them all.
func (c *customer) deliver(ctx context.Context, events int) error {
	if err := c.publishAll(ctx, events); err != nil {
		return err
	}
	total, err := c.tracker.drain(ctx, stallTimeout)
	if err != nil {
		return err
	}
	return c.awaitMetricsTotal(ctx, total.received)
}

// awaitMetricsTotal waits until the customer's metrics show that many deliveries.
func (c *customer) awaitMetricsTotal(ctx context.Context, deliveries int) error {
	return c.awaitMetric(ctx, "total", deliveries)
}

// awaitMetric waits until the count at a path in the customer's metrics has reached that many deliveries.
func (c *customer) awaitMetric(ctx context.Context, path string, deliveries int) error {
	var counted int64
	for grewAt := time.Now(); time.Since(grewAt) < stallTimeout; {
		metrics, err := callPatiently(ctx, c.api, http.MethodGet, "/v1/webhook-metrics", nil)
		count := gjson.GetBytes(metrics, path).Int()
		if err != nil || count >= int64(deliveries) {
			return err
		}
		if count > counted {
			counted, grewAt = count, time.Now()
		}
		if err := sleepUntil(ctx, time.Now().Add(metricsPoll)); err != nil {
			return err
		}
	}
	return fmt.Errorf("the metrics show %d of %d deliveries in %s, and have not grown for %s", counted, deliveries, path, stallTimeout)
}

// hang is a receiver's handler that never answers.
func hang(r *http.Request, _ []byte) int {
	<-r.Context().Done()
	return http.StatusGatewayTimeout
}

const (
	importBatch   = 1000
	progressEvery = 100 * importBatch
	// importedSecret signs for every imported subscription. Only the benchmark's own receiver trusts it.
	importedSecret = "whsec_cG9zdHJpZGVyLWJlbmNobWFyay1zZWNyZXQ="
)

// createWorkspaces creates the workspaces over which that many things are spread.
func (h *harness) createWorkspaces(ctx context.Context, things int) ([]string, error) {
	workspaceIDs := make([]string, min(h.Workspaces, things))
	for i := range workspaceIDs {
		workspace, err := h.operator.CreateWorkspace(ctx, &postriderv1.CreateWorkspaceRequest{Name: fmt.Sprint("Customer ", i)})
		if err != nil {
			return nil, fmt.Errorf("create a workspace: %w", err)
		}
		workspaceIDs[i] = workspace.GetId()
	}
	return workspaceIDs, nil
}

// importSubscriptions is importInto with new workspaces.
func (h *harness) importSubscriptions(ctx context.Context, count int, describe func(n int) *postriderv1.ImportedSubscription) (time.Duration, error) {
	workspaceIDs, err := h.createWorkspaces(ctx, count)
	if err != nil {
		return 0, err
	}
	return h.importInto(ctx, workspaceIDs, count, describe)
}

// importInto imports subscriptions, one batch after another, spread evenly over the
// workspaces. It returns the time that the import took.
func (h *harness) importInto(ctx context.Context, workspaceIDs []string, count int, describe func(n int) *postriderv1.ImportedSubscription) (time.Duration, error) {
	started := time.Now()
	for first := 0; first < count; first += importBatch {
		end := min(first+importBatch, count)
		batch := &postriderv1.ImportSubscriptionsRequest{}
		for n := first; n < end; n++ {
			item := describe(n)
			item.WorkspaceId, item.Secret = workspaceIDs[n%len(workspaceIDs)], new(importedSecret)
			batch.Subscriptions = append(batch.Subscriptions, item)
		}
		if _, err := h.operator.ImportSubscriptions(ctx, batch); err != nil {
			return 0, fmt.Errorf("import subscriptions %d to %d: %w", first+1, end, err)
		}
		if end%progressEvery == 0 || end == count {
			fmt.Fprintf(h.Progress, "  imported %d of %d in %.1fs\n", end, count, time.Since(started).Seconds())
		}
	}
	return time.Since(started), nil
}

// broadcastType differs from eventType, so that the single events' subscription stays out of it.
const broadcastType = "bench.announced"

// importAudience imports subscriptions, and returns the load that broadcasts to them all.
func (h *harness) importAudience(ctx context.Context, size int, receiverURL func(n int) string) (load, error) {
	w := workload{subscriptions: size, batch: 1, eventBytes: eventBytes}
	tracker, err := newImportedTracker(w)
	if err != nil {
		return load{}, err
	}
	_, err = h.importSubscriptions(ctx, size, func(n int) *postriderv1.ImportedSubscription {
		return &postriderv1.ImportedSubscription{Url: new(receiverURL(n) + subscriptionPath(n)), Events: []string{broadcastType}}
	})
	return load{client: h.operator, renderer: newBroadcastRenderer(broadcastType, w), tracker: tracker}, err
}

func newImportedTracker(w workload) (*tracker, error) {
	verifier, err := standardwebhooks.NewWebhook(importedSecret)
	return newTracker(w, slices.Repeat([]*standardwebhooks.Webhook{verifier}, w.subscriptions)), err
}

// importedID names a subscription of importCustomer.
func importedID(n int) string { return fmt.Sprint("imported-", n) }

// importCustomer is subscribeHealthy for subscriptions that are too many or too large to create one by one.
// describe gives each one's events and filter.
func (h *harness) importCustomer(ctx context.Context, w workload, describe func(n int) *postriderv1.ImportedSubscription) (*customer, error) {
	empty := w
	empty.subscriptions = 0
	c, err := h.subscribe(ctx, empty)
	if err != nil {
		return nil, err
	}
	if c.tracker, err = newImportedTracker(w); err != nil {
		return nil, err
	}
	c.endpoint.Serve(c.tracker.receive)
	_, err = h.importInto(ctx, []string{c.workspaceID}, w.subscriptions, func(n int) *postriderv1.ImportedSubscription {
		item := describe(n)
		item.Id, item.Url = new(importedID(n)), new(c.endpoint.URL+subscriptionPath(n))
		return item
	})
	return c, err
}
