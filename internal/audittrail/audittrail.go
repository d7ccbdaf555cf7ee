// Package audittrail is how any service adds to a workspace's audit trail.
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

// Record notes that the caller did something to the targets, in the caller's
// workspace and mode. Call it inside the transaction that makes the change.
func Record(ctx context.Context, db *postgres.DB, caller auth.Caller, at time.Time, action string, targets ...string) error {
	var row peerv1.AuditRecords
	for _, target := range targets {
		row.Records = append(row.Records, &peerv1.AuditRecord{
			WorkspaceId: caller.WorkspaceID,
			TestMode:    caller.TestMode,
			Action:      action,
			Actor:       caller.Actor,
			Target:      target,
			At:          timestamppb.New(at),
		})
	}
	return outbox.Write(ctx, db, outbox.Audit, &row)
}
