package workspace

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// update edits the locked row, so that concurrent changes to different fields all hold.
func (d *Directory) update(ctx context.Context, id string, now time.Time, edit func(*Workspace)) (Workspace, error) {
	var w Workspace
	err := feed.Write(ctx, d.db, 1, func(ctx context.Context, position int64) (err error) {
		if w, err = d.lock(ctx, id); err != nil {
			return err
		}
		edit(&w)
		if err := w.validate(d.catalog); err != nil {
			return err
		}
		w.Lapses = w.Lapses.Set(w.Lapsed, now)
		_, err = d.db.Exec(ctx, `
			UPDATE workspaces
			SET position = $2, name = $3, plan = $4, max_endpoints = $5, max_events_per_day = $6, contact_email = $7,
				lapsed = $8, lapses = $9
			WHERE id = $1`,
			id, position, w.Name, w.Plan, w.MaxEndpoints, w.MaxEventsPerDay, w.ContactEmail, w.Lapsed, w.Lapses)
		if err != nil {
			return fmt.Errorf("change a workspace: %w", err)
		}
		return d.audit(ctx, now, "workspace.updated", id)
	})
	return w, err
}
