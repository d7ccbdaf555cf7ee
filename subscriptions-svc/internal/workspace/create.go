package workspace

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

func (d *Directory) create(ctx context.Context, w Workspace, now time.Time) (Workspace, error) {
	if err := w.validate(d.catalog); err != nil {
		return Workspace{}, err
	}
	var stored Workspace
	err := feed.Write(ctx, d.db, 1, func(ctx context.Context, position int64) error {
		err := d.db.Get(ctx, &stored, `
			INSERT INTO workspaces (id, ordinal, position, name, profile, plan, max_endpoints, max_events_per_day, contact_email, created_at)
			VALUES ($1, $2, $2, $3, $4, $5, $6, $7, $8, $9)
			RETURNING `+columns,
			w.ID, position, w.Name, w.Profile, w.Plan, w.MaxEndpoints, w.MaxEventsPerDay, w.ContactEmail, now)
		if postgres.Violates(err, "workspaces_pkey") {
			return fault.New(fault.Conflict, "id: the workspace %q exists already; choose another id", w.ID)
		} else if err != nil {
			return fmt.Errorf("store a workspace: %w", err)
		}
		return d.audit(ctx, now, "workspace.created", w.ID)
	})
	return stored, err
}
