package view

import (
	"context"
	"time"

	"github.com/postrider-dev/postrider/internal/changefeed"
	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// maxPagesAhead keeps each caller from reading the whole feed while the view is loading it.
const maxPagesAhead = 16

// Lapses returns a workspace's recent lapses as of the call. Any goroutine may call it:
// it reads for itself the changes that the view has yet to apply, and so never holds up matching.
func (v *View) Lapses(ctx context.Context, workspaceID string) ([]*peerv1.Interval, error) {
	since := v.Position()
	stored, _ := v.lapses.Load(workspaceID)
	lapses, _ := stored.([]*peerv1.Interval)
	pagesLeft := maxPagesAhead
	for page, err := range changefeed.Pages(ctx, v.feed, since) {
		if err != nil {
			return nil, err
		}
		for _, workspace := range page.GetWorkspaces() {
			if workspace.GetId() == workspaceID {
				lapses = workspace.GetLapses()
			}
		}
		if !page.GetMore() {
			return lapses, nil
		}
		if pagesLeft--; pagesLeft == 0 {
			break
		}
	}
	return nil, fault.New(fault.Unavailable, "subscriptions are still being loaded; try again").After(time.Second)
}
