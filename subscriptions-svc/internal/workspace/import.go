package workspace

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Import creates a workspace, or gives one that exists the item's settings. Call it inside feed.Create.
func (d *Directory) Import(ctx context.Context, in *postriderv1.ImportedWorkspace, now time.Time) error {
	wanted := Workspace{
		ID: in.GetId(), Name: in.GetName(), Profile: *cmp.Or(in.Profile, new(defaultProfile)), Plan: *cmp.Or(in.Plan, new(defaultPlan)),
		Quota: quotaOf(in.GetQuota()), ContactEmail: in.ContactEmail, Metadata: in.GetMetadata(), Lapsed: in.GetLapsed(),
	}
	stored, err := d.get(ctx, wanted.ID)
	if refusal, ok := fault.From(err); ok && refusal.Code == fault.NotFound {
		stored, err = d.createAt(ctx, wanted, in.GetCreatedAt(), now)
	}
	wanted.CreatedAt = stored.CreatedAt
	switch {
	case err != nil:
		return err
	case stored.Profile != wanted.Profile:
		return fault.New(fault.Conflict, "profile: the workspace %s exists with the profile %s, which cannot be changed", stored.ID, stored.Profile)
	case proto.Equal(stored.exported(), wanted.exported()):
		return nil
	}
	_, err = d.update(ctx, wanted.ID, now, func(w *Workspace) {
		w.Name, w.Plan, w.Quota, w.ContactEmail, w.Metadata, w.Lapsed = wanted.Name, wanted.Plan, wanted.Quota, wanted.ContactEmail, wanted.Metadata, wanted.Lapsed
	})
	return err
}

func (d *Directory) createAt(ctx context.Context, w Workspace, createdAt *timestamppb.Timestamp, now time.Time) (Workspace, error) {
	w.Lapsed = false // a lapse needs its interval, which update keeps
	stored, err := d.create(ctx, w, now)
	if err != nil || createdAt == nil {
		return stored, err
	}
	if _, err := d.db.Exec(ctx, `UPDATE workspaces SET created_at = $2 WHERE id = $1`, w.ID, createdAt.AsTime()); err != nil {
		return stored, fmt.Errorf("date an imported workspace: %w", err)
	}
	return stored, nil
}

// Export returns the oldest workspace whose ordinal is at least from, or nil. An id narrows it to that one.
func (d *Directory) Export(ctx context.Context, from int64, id string) (exported *postriderv1.ImportedWorkspace, ordinal int64, err error) {
	var w Workspace
	err = d.db.Get(ctx, &w, `SELECT `+columns+` FROM workspaces WHERE ordinal >= $1 AND ($2 = '' OR id = $2) ORDER BY ordinal LIMIT 1`, from, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, fmt.Errorf("read a workspace to export: %w", err)
	}
	return w.exported(), w.Ordinal, nil
}

func (w Workspace) exported() *postriderv1.ImportedWorkspace {
	shown := w.message()
	return &postriderv1.ImportedWorkspace{
		Id: w.ID, Name: w.Name, Profile: &w.Profile, Plan: &w.Plan, Quota: shown.GetQuota(),
		ContactEmail: w.ContactEmail, Metadata: w.Metadata, Lapsed: w.Lapsed, CreatedAt: shown.GetCreatedAt(),
	}
}
