package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

// seedDashboard gives the dashboard something to show: a catalogue, and a receiver that is in trouble.
func (d demo) seedDashboard(ctx context.Context, examples []example) (*receiver.Receiver, error) {
	for _, e := range examples {
		entry := &postriderv1.PutEventTypeRequest{Name: e.event.GetType(), Description: "One of the demo's events."}
		if _, err := d.operator.PutEventType(ctx, entry); err != nil {
			return nil, fmt.Errorf("%s: %w", e.place, err)
		}
	}
	broken, err := receiver.Listen()
	if err != nil {
		return nil, err
	}
	broken.Serve(func(r *http.Request, _ []byte) int {
		if r.URL.Path == "/retired" {
			return http.StatusGone
		}
		return http.StatusServiceUnavailable
	})
	for _, subscription := range []*postriderv1.CreateWebhookRequest{
		{Url: broken.URL + "/retired", Events: []string{"payment.*"}, Description: new("Answers 410, so it gets paused")},
		{Url: broken.URL + "/down", Events: []string{"*"}, Description: new("Answers 503 to everything")},
	} {
		if _, err := d.operator.WithKey(d.info.APIKey).CreateWebhook(ctx, subscription); err != nil {
			return nil, errors.Join(err, broken.Close())
		}
	}
	return broken, nil
}

func (d demo) printDashboardLink(ctx context.Context) error {
	link, err := d.operator.CreatePortalLink(ctx, &postriderv1.CreatePortalLinkRequest{WorkspaceId: d.info.WorkspaceID})
	if err != nil {
		return fmt.Errorf("make a link to the dashboard: %w", err)
	}
	fmt.Fprintf(d.Out, `
While the demo runs, the dashboard shows these deliveries, and those of two failing receivers:

  %s

That link works once. After it, sign in with the key %s
`, link.GetUrl(), d.info.APIKey)
	return nil
}
