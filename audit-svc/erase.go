package audit

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/postrider-dev/postrider/audit-svc/internal/incident"
	"github.com/postrider-dev/postrider/audit-svc/internal/trail"
	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// erasureSteps returns the steps that erase a workspace. The other services have
// finished by then, and each of their outbox rows about it has a receipt here.
func erasureSteps(db *postgres.DB, incidents *incident.Service, entries *trail.Trail, replies *idempotency.Replies) []erasure.Step {
	return slices.Concat([]erasure.Step{
		erasure.Repeat("erase incidents", incidents.Erase),
		erasure.Delete(db, "messages", `workspace_id = @workspace`),
		erasure.Delete(db, "counts", `workspace_id = @workspace`),
		erasure.Repeat("erase the trail", entries.Erase),
	}, erasure.Replies(db, replies))
}

// isErased asks subscriptions-svc, since mail must stop long before this service's turn to erase.
func isErased(feed peerv1.FeedServiceClient) func(context.Context, string) (bool, error) {
	return func(ctx context.Context, workspaceID string) (bool, error) {
		switch _, err := feed.GetWorkspace(ctx, &peerv1.GetWorkspaceRequest{Id: workspaceID}); status.Code(err) {
		case codes.NotFound:
			return true, nil
		case codes.OK, codes.Unimplemented: // the first release erases nothing
			return false, nil
		default:
			return false, fmt.Errorf("look up the mail's workspace: %w", err)
		}
	}
}
