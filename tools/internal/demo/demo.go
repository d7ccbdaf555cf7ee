// Package demo shows the main job on a throwaway Postrider: example events go
// in, and signed webhooks come out at a local receiver.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.uber.org/zap"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/dev"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

// deliveryTimeout is how long one example may take to arrive.
const deliveryTimeout = 30 * time.Second

// Options describe a demo.
type Options struct {
	// Examples is a folder that holds events.jsonl, to use in place of the built-in events.
	Examples string
	// Once ends the demo after the last example has arrived.
	Once bool
	Out  io.Writer
	Log  *zap.Logger
}

// Run fails if an example does not arrive or does not verify.
func Run(ctx context.Context, o Options) (err error) {
	examples, err := readExamples(o.Examples)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "postrider-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	fmt.Fprintln(o.Out, "Starting Postrider with a private Postgres and Redis…")
	return dev.Run(ctx, dev.Options{Dir: dir, Listen: dev.FreeAddress(), Log: o.Log}, func(ctx context.Context, info dev.Info) error {
		d := demo{Options: o, info: info, operator: client.New(info.URL, info.OperatorKey), requests: make(chan received)}
		defer d.operator.Close()
		return d.run(ctx, examples)
	})
}

type demo struct {
	Options
	info     dev.Info
	operator *client.Client
	requests chan received
}

func (d demo) run(ctx context.Context, examples []example) error {
	endpoint, err := receiver.Listen()
	if err != nil {
		return err
	}
	defer endpoint.Close()
	verifier, err := d.subscribe(ctx, endpoint.URL)
	if err != nil {
		return fmt.Errorf("subscribe the receiver: %w", err)
	}
	endpoint.Serve(verifyInto(ctx, d.requests, verifier))
	broken, err := d.seedDashboard(ctx, examples)
	if err != nil {
		return fmt.Errorf("seed the dashboard: %w", err)
	}
	defer broken.Close()
	fmt.Fprintf(d.Out, "Postrider is at %s. A receiver at %s subscribes to every event,\n"+
		"and checks each signature with the official Standard Webhooks library.\n\n", d.info.URL, endpoint.URL)

	for _, e := range examples {
		if err := d.deliver(ctx, e.event); err != nil {
			return fmt.Errorf("%s: %w", e.place, err)
		}
	}
	fmt.Fprintln(d.Out, "\nEvery example was delivered and verified.")
	if err := d.printDashboardLink(ctx); err != nil {
		return err
	}
	if !d.Once {
		d.follow(ctx)
	}
	return nil
}

func (d demo) subscribe(ctx context.Context, url string) (*standardwebhooks.Webhook, error) {
	webhook, err := d.operator.WithKey(d.info.APIKey).CreateWebhook(ctx, &postriderv1.CreateWebhookRequest{
		Url: url, Events: []string{"*"}, Description: new("Verifies every event and prints it"),
	})
	if err != nil {
		return nil, err
	}
	return standardwebhooks.NewWebhook(webhook.GetSecret())
}

// deliver publishes an event, by default to the demo's workspace, and waits for it.
func (d demo) deliver(ctx context.Context, event *postriderv1.PublishRequest) error {
	if event.WorkspaceId == nil && !event.GetBroadcast() {
		event.WorkspaceId = &d.info.WorkspaceID
	}
	accepted, err := d.operator.Publish(ctx, event)
	if err != nil || accepted.GetDuplicate() {
		return err
	}
	return d.await(ctx, accepted.GetId(), time.After(deliveryTimeout))
}

func (d demo) await(ctx context.Context, eventID string, timeout <-chan time.Time) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return fmt.Errorf("the event %s was accepted but did not arrive", eventID)
		case a := <-d.requests:
			fmt.Fprintln(d.Out, a)
			if a.err != nil || a.eventID == eventID {
				return a.err
			}
		}
	}
}

// follow invites the user to go on, and prints what arrives until ctx ends.
func (d demo) follow(ctx context.Context) {
	fmt.Fprintf(d.Out, `
Now publish your own, from another terminal:

%s

Ctrl-C stops the demo and deletes its data.

`, d.info.PublishCommand())
	for {
		select {
		case <-ctx.Done():
			return
		case a := <-d.requests:
			fmt.Fprintln(d.Out, a)
		}
	}
}
