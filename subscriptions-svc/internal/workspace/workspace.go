// Package workspace owns the operator's customers, and what their plans allow them.
package workspace

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/paging"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/profile"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// Workspace is one customer.
type Workspace struct {
	Quota

	ID           string
	Ordinal      int64
	Name         string
	Profile      string
	Plan         string
	ContactEmail *string `db:"contact_email"`
	Metadata     Metadata
	Lapsed       bool
	Lapses       feed.Intervals
	CreatedAt    time.Time `db:"created_at"`
}

// Quota is a pair of limits, each nil when it is not set.
type Quota struct {
	MaxEndpoints    *int64 `db:"max_endpoints"`
	MaxEventsPerDay *int64 `db:"max_events_per_day"`
}

const columns = `id, ordinal, name, profile, plan, max_endpoints, max_events_per_day, contact_email, metadata, lapsed, lapses, created_at`

// Directory holds the workspaces.
type Directory struct {
	db      *postgres.DB
	catalog *profile.Catalog
}

// NewDirectory returns the workspaces in db, whose profiles and plans are in catalog.
func NewDirectory(db *postgres.DB, catalog *profile.Catalog) *Directory {
	return &Directory{db: db, catalog: catalog}
}

func (d *Directory) get(ctx context.Context, id string) (Workspace, error) {
	return d.one(ctx, `SELECT `+columns+` FROM workspaces WHERE id = $1`, id)
}

func (d *Directory) lock(ctx context.Context, id string) (Workspace, error) {
	return d.one(ctx, `SELECT `+columns+` FROM workspaces WHERE id = $1 FOR NO KEY UPDATE`, id)
}

func (d *Directory) one(ctx context.Context, query, id string) (Workspace, error) {
	var w Workspace
	if err := d.db.Get(ctx, &w, query, id); errors.Is(err, sql.ErrNoRows) {
		return w, fault.Missing("workspace", id)
	} else if err != nil {
		return w, fmt.Errorf("read a workspace: %w", err)
	}
	return w, nil
}

func (d *Directory) list(ctx context.Context, page paging.Page, search string) ([]Workspace, *string, error) {
	var found []Workspace
	err := d.db.Select(ctx, &found, `
		SELECT `+columns+` FROM workspaces
		WHERE ordinal < $1 AND strpos(lower(concat_ws(' ', name, id COLLATE "default", contact_email)), lower($3)) > 0
		ORDER BY ordinal DESC LIMIT $2`, page.Before, page.Fetch(), search)
	if err != nil {
		return nil, nil, fmt.Errorf("list workspaces: %w", err)
	}
	found, next := paging.Cut(page, found, func(w Workspace) int64 { return w.Ordinal })
	return found, next, nil
}

// audit writes in the operator's trail, and in that of the workspace that changed, whichever one the operator's header named.
func (d *Directory) audit(ctx context.Context, at time.Time, action string, old, w Workspace) error {
	changes := audittrail.Changed("name", old.Name, w.Name)
	changes.Add("profile", old.Profile, w.Profile)
	changes.Add("plan", old.Plan, w.Plan)
	changes.Add("quota.max_endpoints", old.MaxEndpoints, w.MaxEndpoints)
	changes.Add("quota.max_events_per_day", old.MaxEventsPerDay, w.MaxEventsPerDay)
	changes.Add("contact_email", old.ContactEmail, w.ContactEmail)
	changes.Add("lapsed", old.Lapsed, w.Lapsed)
	if !maps.Equal(old.Metadata, w.Metadata) { // the customer reads the trail, and only the operator reads these
		changes.AddRedacted("metadata")
	}
	if len(changes) == 0 {
		return nil
	}
	caller := auth.CallerOf(ctx)
	caller.WorkspaceID, caller.TestMode = w.ID, false
	entry := audittrail.Entry{Action: action, Target: w.ID, TargetName: w.Name, Changes: changes}
	return audittrail.WriteRecords(ctx, d.db, entry.By(caller, at), entry.ByOperator(caller, at, w.ID))
}

func (d *Directory) create(ctx context.Context, w Workspace, now time.Time) (Workspace, error) {
	if err := w.validate(d.catalog); err != nil {
		return Workspace{}, err
	}
	idempotency.ConcernsWorkspace(ctx, w.ID)
	var stored Workspace
	err := feed.Create(ctx, d.db, 1, func(ctx context.Context, position int64) error {
		err := d.db.Get(ctx, &stored, `
			INSERT INTO workspaces (id, ordinal, position, name, profile, plan, max_endpoints, max_events_per_day, contact_email, metadata, created_at)
			VALUES (@id, @position, @position, @name, @profile, @plan, @max_endpoints, @max_events_per_day, @contact_email, @metadata, @now)
			RETURNING `+columns, postgres.Args{
			"id": w.ID, "position": position, "name": w.Name, "profile": w.Profile, "plan": w.Plan, "max_endpoints": w.MaxEndpoints,
			"max_events_per_day": w.MaxEventsPerDay, "contact_email": w.ContactEmail, "metadata": w.Metadata, "now": now,
		})
		switch {
		case postgres.Violates(err, "workspaces_pkey"):
			return fault.New(fault.Conflict, "id: the workspace %q exists already; choose another id", w.ID)
		case postgres.Violates(err, "workspaces_not_in_erasure"):
			return fault.New(fault.Conflict, "id: the workspace %q is being erased; wait until that is done, or choose another id", w.ID)
		case err != nil:
			return fmt.Errorf("store a workspace: %w", err)
		}
		return d.audit(ctx, now, "workspace.created", Workspace{}, w)
	})
	return stored, err
}

// update edits the locked row, so that concurrent changes to different fields all hold.
func (d *Directory) update(ctx context.Context, id string, now time.Time, edit func(*Workspace)) (Workspace, error) {
	var w Workspace
	err := feed.Write(ctx, d.db, 1, func(ctx context.Context, position int64) (err error) {
		if w, err = d.lock(ctx, id); err != nil {
			return err
		}
		old := w
		old.Metadata = maps.Clone(w.Metadata)
		edit(&w)
		if err := w.validate(d.catalog); err != nil {
			return err
		}
		w.Lapses = w.Lapses.Set(w.Lapsed, now)
		_, err = d.db.Exec(ctx, `
			UPDATE workspaces
			SET position = @position, name = @name, plan = @plan, max_endpoints = @max_endpoints, max_events_per_day = @max_events_per_day,
				contact_email = @contact_email, metadata = @metadata, lapsed = @lapsed, lapses = @lapses
			WHERE id = @id`, postgres.Args{
			"id": id, "position": position, "name": w.Name, "plan": w.Plan, "max_endpoints": w.MaxEndpoints, "max_events_per_day": w.MaxEventsPerDay,
			"contact_email": w.ContactEmail, "metadata": w.Metadata, "lapsed": w.Lapsed, "lapses": w.Lapses,
		})
		if err != nil {
			return fmt.Errorf("change a workspace: %w", err)
		}
		return d.audit(ctx, now, "workspace.updated", old, w)
	})
	return w, err
}
