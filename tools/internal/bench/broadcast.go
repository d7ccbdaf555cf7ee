package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// broadcastType differs from eventType, so that the single events' subscription stays out of it.
const broadcastType = "bench.announced"

// gatherAudience imports subscriptions, and returns the load that broadcasts to them all.
func (r *rig) gatherAudience(ctx context.Context, size int, receiverURL func(n int) string) (load, error) {
	verifier, err := standardwebhooks.NewWebhook(importedSecret)
	if err != nil {
		return load{}, err
	}
	_, err = r.populate(ctx, size, func(n int) *postriderv1.ImportedSubscription {
		return &postriderv1.ImportedSubscription{Url: new(receiverURL(n) + subscriptionPath(n)), Events: []string{broadcastType}}
	})
	w := work{subscriptions: size, batch: 1, eventBytes: eventBytes}
	return load{client: r.operator, renderer: newBroadcastRenderer(w), tally: newTally(w, slices.Repeat([]*standardwebhooks.Webhook{verifier}, size))}, err
}

// measureBroadcast times one large fan-out, and what it does to another workspace's events.
func (r *rig) measureBroadcast(ctx context.Context) ([]Figure, error) {
	endpoint, err := r.listen(false)
	if err != nil {
		return nil, err
	}
	l, err := r.gatherAudience(ctx, r.Audience, func(int) string { return endpoint.URL })
	if err != nil {
		return nil, err
	}
	endpoint.Serve(l.tally.receive)

	var reaching time.Duration
	singles, err := r.latenciesDuring(ctx, func(ctx context.Context) (err error) {
		reaching, err = l.timeOne(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return []Figure{
		inSeconds(fmt.Sprintf("one event reaches all %d subscriptions", r.Audience), reaching),
		inMilliseconds("another workspace's single events meanwhile, p50", percentile(singles, 50)),
		inMilliseconds("another workspace's single events meanwhile, p99", percentile(singles, 99)),
	}, nil
}
