package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

// broadcastType differs from eventType, so that other scenarios' subscriptions stay out of it.
const broadcastType = "bench.announced"

// measureBroadcast times one large fan-out, and what it does to another workspace's events.
func (r *rig) measureBroadcast(ctx context.Context) ([]Figure, error) {
	endpoint, err := receiver.Listen()
	if err != nil {
		return nil, err
	}
	defer endpoint.Close()
	verifier, err := standardwebhooks.NewWebhook(importedSecret)
	if err != nil {
		return nil, err
	}
	l := load{
		client:   client.New(r.dev.URL, r.dev.OperatorKey),
		path:     client.EventsPath,
		renderer: newBroadcastRenderer(),
		tally:    newTally(r.Audience, slices.Repeat([]*standardwebhooks.Webhook{verifier}, r.Audience)),
	}
	defer l.client.Close()
	endpoint.Serve(l.tally.receive)

	_, err = r.populate(ctx, r.Audience, func(n int) *postriderv1.ImportedSubscription {
		return &postriderv1.ImportedSubscription{Url: new(endpoint.URL + subscriptionPath(n)), Events: []string{broadcastType}}
	})
	if err != nil {
		return nil, err
	}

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
		inMilliseconds("another workspace's single events meanwhile, p99", percentile(singles, 99)).atMost(250),
	}, nil
}
