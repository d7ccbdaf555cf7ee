package subscription

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// batchItem is an Item with its working state during an import. Each step skips those with an Err.
type batchItem struct {
	Item

	key      signing
	previous *peerv1.SigningKey
	slug     string
	// old is the live subscription that it replaces, or zero.
	old, next        record
	changed, rekeyed bool
	// resealed names the credentials that differ from old's.
	resealed      audittrail.Changes
	workspaceName string
}

type batch []*batchItem

func (b batch) workspaceIDs() []string {
	ids := make([]string, len(b))
	for i, a := range b {
		ids[i] = a.WorkspaceID
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Import stores all the items, in live mode, or none, and returns their ids.
// It takes the same few statements however many there are.
func (r *Registry) Import(ctx context.Context, caller auth.Caller, items []Item, dryRun bool) ([]string, error) {
	b, err := r.validateBatch(ctx, items)
	if err != nil {
		return nil, err
	}
	if dryRun {
		err = r.plan(ctx, b, 0)
	} else {
		err = feed.Create(ctx, r.db, len(b), func(ctx context.Context, first int64) error {
			if err := r.plan(ctx, b, first); err != nil {
				return err
			}
			if slices.ContainsFunc(b, func(a *batchItem) bool { return a.old.ID != "" }) {
				feed.AwaitLeases(ctx, r.db)
			}
			return r.storeBatch(ctx, caller, b)
		})
	}
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(b))
	for i, a := range b {
		ids[i] = a.next.ID
	}
	return ids, nil
}

// validateBatch checks each item by itself, before any lock is taken.
func (r *Registry) validateBatch(ctx context.Context, items []Item) (batch, error) {
	b := make(batch, len(items))
	for i, item := range items {
		b[i] = &batchItem{Item: item, slug: slugOf(item.Name)}
	}
	terms, err := r.workspaces.TermsOfEach(ctx, b.workspaceIDs())
	if err != nil {
		return nil, err
	}
	for _, a := range b {
		switch its, known := terms[a.WorkspaceID]; {
		case a.Err != nil:
		case a.WorkspaceID == "":
			a.Err = fault.Invalid("workspace_id: is required")
		case !known:
			a.Err = fault.New(fault.NotFound, "workspace_id: there is no workspace %.200q; create it first", a.WorkspaceID)
		default:
			a.workspaceName = its.WorkspaceName
			if a.key, a.Err = a.validateItem(its, r.guard); a.Err == nil {
				a.previous, a.Err = a.previousKey(a.key, its.Profile)
			}
		}
	}
	return b, r.resolveBatch(ctx, b)
}

// resolveBatch looks up all the batch's bare parcel numbers at once.
func (r *Registry) resolveBatch(ctx context.Context, b batch) error {
	withArea := slices.DeleteFunc(slices.Clone(b), func(a *batchItem) bool { return a.Err != nil || a.Area == nil })
	var numbers []string
	for _, a := range withArea {
		numbers = append(numbers, a.Area.BareNumbers()...)
	}
	known, err := r.parcels.Lookup(ctx, numbers)
	if err != nil {
		return err
	}
	for _, a := range withArea {
		a.Err = a.Area.Resolve(known)
	}
	return nil
}

// storeBatch writes what has changed, and audits it.
func (r *Registry) storeBatch(ctx context.Context, caller auth.Caller, b batch) error {
	var (
		records []record
		rekeyed []string
	)
	for _, a := range b {
		if !a.changed {
			continue
		}
		records = append(records, a.next)
		if a.rekeyed {
			rekeyed = append(rekeyed, a.next.ID)
		}
	}
	if len(records) == 0 {
		return nil
	}
	if err := r.store(ctx, records); err != nil {
		return err
	}
	// These were prepared to follow another key, perhaps of another kind.
	if _, err := r.db.Exec(ctx, `DELETE FROM prepared_rotations WHERE subscription_id = ANY($1)`, pq.Array(rekeyed)); err != nil {
		return fmt.Errorf("discard prepared rotations: %w", err)
	}
	return audittrail.WriteRecords(ctx, r.db, b.auditRecords(caller, r.now())...)
}

// maxAuditedReplacements keeps a large import from pushing all else out of a workspace's trail.
const maxAuditedReplacements = 100

// auditRecords returns, for each workspace in which anything has changed, a record for its trail,
// one for the operator's, and those of its first replaced subscriptions.
func (b batch) auditRecords(caller auth.Caller, now time.Time) (records []*peerv1.AuditRecord) {
	byWorkspace := map[string]batch{}
	for _, a := range b {
		if a.changed {
			byWorkspace[a.WorkspaceID] = append(byWorkspace[a.WorkspaceID], a)
		}
	}
	for id, items := range byWorkspace {
		caller.WorkspaceID, caller.TestMode = id, false
		replaced := 0
		for _, a := range items {
			if a.old.ID == "" {
				continue
			}
			if replaced++; replaced > maxAuditedReplacements {
				continue
			}
			if a.rekeyed {
				a.resealed.AddRedacted("secret")
			}
			for _, entry := range updateEntries(a.old, a.next, a.resealed) {
				records = append(records, entry.By(caller, now))
			}
		}
		summary := audittrail.Entry{Action: "webhook.imported", Target: id, TargetName: items[0].workspaceName}
		summary.Changes.Add("created", nil, len(items)-replaced)
		summary.Changes.Add("replaced", nil, replaced)
		records = append(records, summary.By(caller, now))
		summary.Action = "subscriptions.imported"
		records = append(records, summary.ByOperator(caller, now, id))
	}
	return records
}

// refusal names every bad item, and gives the reasons of the first ones. It is nil if there is none.
func (b batch) refusal() error {
	const explained = 50
	var (
		code            fault.Code
		reasons, others []string
	)
	for i, a := range b {
		if a.Err == nil {
			continue
		}
		refused, ok := fault.From(a.Err)
		if !ok {
			return a.Err
		}
		if code == "" {
			code = refused.Code
		} else if code != refused.Code {
			code = fault.InvalidRequest
		}
		if len(reasons) < explained {
			reasons = append(reasons, inItem(i, refused.Detail))
		} else {
			others = append(others, fmt.Sprintf("subscriptions[%d]", i))
		}
	}
	if code == "" {
		return nil
	}
	if len(others) > 0 {
		reasons = append(reasons, "also refused: "+strings.Join(others, ", "))
	}
	return fault.New(code, "%s", strings.Join(reasons, "; "))
}

// inItem puts an item's index before a detail, which starts with a field, a quoted name in brackets, or no path at all.
func inItem(index int, detail string) string {
	if !strings.HasPrefix(detail, "[") && !strings.HasPrefix(detail, ":") {
		detail = "." + detail
	}
	return fmt.Sprintf("subscriptions[%d]%.500s", index, detail)
}
