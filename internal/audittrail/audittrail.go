// Package audittrail is how any service adds to a workspace's audit trail, or to the operator's.
package audittrail

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Entry is one thing that was done to one target.
type Entry struct {
	Action, Target string
	// TargetName is what the target is called now, which the trail keeps.
	TargetName string
	Changes    Changes
}

// By returns the entry as the caller's, in the caller's workspace and mode.
func (e Entry) By(caller auth.Caller, at time.Time) *peerv1.AuditRecord {
	return &peerv1.AuditRecord{
		WorkspaceId: caller.WorkspaceID,
		TestMode:    caller.TestMode,
		Action:      e.Action,
		Actor:       caller.Actor,
		ActorName:   clip(caller.ActorName),
		Via:         clip(caller.Via),
		ViaName:     clip(caller.ViaName),
		Target:      e.Target,
		TargetName:  clip(e.TargetName),
		Changes:     e.Changes,
		At:          timestamppb.New(at),
	}
}

// ByOperator returns the entry for the operator's trail. workspaceID is the workspace that it concerns, or empty.
// Erasing that workspace strips the entry, so its text must stand in no entry about another.
func (e Entry) ByOperator(caller auth.Caller, at time.Time, workspaceID string) *peerv1.AuditRecord {
	caller.WorkspaceID, caller.TestMode = "", false
	record := e.By(caller, at)
	record.AboutWorkspaceId = workspaceID
	return record
}

// WriteOperator is Write for the operator's trail.
func WriteOperator(ctx context.Context, db *postgres.DB, caller auth.Caller, at time.Time, workspaceID string, entry Entry) error {
	return WriteRecords(ctx, db, entry.ByOperator(caller, at, workspaceID))
}

// Write adds the caller's entries to the trail. Call it inside the transaction that makes the change.
func Write(ctx context.Context, db *postgres.DB, caller auth.Caller, at time.Time, entries ...Entry) error {
	var records []*peerv1.AuditRecord
	for _, entry := range entries {
		records = append(records, entry.By(caller, at))
	}
	return WriteRecords(ctx, db, records...)
}

// WriteRecords is Write for records of any trails.
func WriteRecords(ctx context.Context, db *postgres.DB, records ...*peerv1.AuditRecord) error {
	if len(records) == 0 {
		return nil
	}
	return outbox.Write(ctx, db, outbox.Audit, &peerv1.AuditRecords{Records: records})
}
