package bench

import (
	"context"
	"errors"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

// maxWarmUp is the unmeasured start that opens connections and fills caches.
const maxWarmUp = time.Second

// measureDirect posts straight to the receiver.
func (r *rig) measureDirect(ctx context.Context) (Result, error) {
	endpoint, err := receiver.Listen()
	if err != nil {
		return Result{}, err
	}
	defer endpoint.Close()
	l := load{
		client:   client.New(endpoint.URL, "none"),
		path:     subscriptionPath(0),
		renderer: newRenderer(r.dev.WorkspaceID, direct.batch),
		tally:    newTally(direct.subscriptions, nil),
	}
	defer l.client.Close()
	endpoint.Serve(l.tally.receive)
	return r.time(ctx, direct, l)
}

// measure publishes through the public JSON routes.
func (r *rig) measure(ctx context.Context, s scenario) (Result, error) {
	endpoint, err := receiver.Listen()
	if err != nil {
		return Result{}, err
	}
	defer endpoint.Close()
	operator := client.New(r.dev.URL, r.dev.OperatorKey)
	defer operator.Close()

	workspaceID, verifiers, err := subscribe(ctx, operator, s, endpoint.URL)
	if err != nil {
		return Result{}, err
	}
	publisher, err := operator.CreatePublisherKey(ctx, &postriderv1.CreatePublisherKeyRequest{})
	if err != nil {
		return Result{}, err
	}
	l := load{
		client:   operator.WithKey(publisher.GetKey()),
		path:     client.EventsPath,
		renderer: newRenderer(workspaceID, s.batch),
		tally:    newTally(s.subscriptions, verifiers),
	}
	if s.batch > 1 {
		l.path = client.BatchPath
	}
	endpoint.Serve(l.tally.receive)
	return r.time(ctx, s, l)
}

// subscribe creates a scenario's workspace and its subscriptions.
func subscribe(ctx context.Context, operator *client.Client, s scenario, url string) (string, []*standardwebhooks.Webhook, error) {
	workspace, err := operator.CreateWorkspace(ctx, &postriderv1.CreateWorkspaceRequest{Name: s.name})
	if err != nil {
		return "", nil, err
	}
	key, err := operator.CreateWorkspaceKey(ctx, &postriderv1.CreateWorkspaceKeyRequest{WorkspaceId: workspace.GetId()})
	if err != nil {
		return "", nil, err
	}
	customer := operator.WithKey(key.GetKey())
	verifiers := make([]*standardwebhooks.Webhook, s.subscriptions)
	for i := range verifiers {
		webhook, err := customer.CreateWebhook(ctx, &postriderv1.CreateWebhookRequest{Url: url + subscriptionPath(i), Events: []string{eventType}})
		if err != nil {
			return "", nil, err
		}
		if verifiers[i], err = standardwebhooks.NewWebhook(webhook.GetSecret()); err != nil {
			return "", nil, err
		}
	}
	return workspace.GetId(), verifiers, nil
}

// time measures from the first publish after the warm-up to the last arrival.
func (r *rig) time(ctx context.Context, s scenario, l load) (Result, error) {
	warm, err := l.run(ctx, min(r.Duration/4, maxWarmUp))
	if err != nil {
		return Result{}, err
	}
	cpuBefore, err := readCPU(r.dev.PID)
	if err != nil {
		return Result{}, err
	}
	started := time.Now()
	total, err := l.run(ctx, r.Duration)
	if err != nil {
		return Result{}, err
	}
	cpuAfter, err := readCPU(r.dev.PID)
	if err != nil {
		return Result{}, err
	}

	deliveries, seconds := total.received-warm.received, total.lastArrival.Sub(started).Seconds()
	if deliveries == 0 {
		return Result{}, errors.New("nothing was published in time: raise --duration")
	}
	return Result{
		Name:       s.name,
		Work:       s.work,
		Deliveries: deliveries,
		Seconds:    seconds,
		PerSecond:  float64(deliveries) / seconds,
		Repeated:   total.repeated,
		Verified:   total.verified,
		CPU:        cpuAfter.since(cpuBefore),
	}, nil
}
