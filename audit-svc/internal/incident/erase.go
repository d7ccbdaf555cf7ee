package incident

import (
	"context"
	"fmt"

	"github.com/lib/pq"
)

// Erase deletes up to limit incidents of a workspace with their notices, and returns how many. Call it in a transaction.
func (s *Service) Erase(ctx context.Context, workspaceID string, limit int) (int64, error) {
	var found []struct {
		ID             string
		SubscriptionID string `db:"subscription_id"`
	}
	// A notice is stored only under its incident's lock.
	if err := s.DB.Select(ctx, &found, `SELECT id, subscription_id FROM incidents WHERE workspace_id = $1 LIMIT $2 FOR UPDATE`, workspaceID, limit); err != nil {
		return 0, fmt.Errorf("find incidents to erase: %w", err)
	}
	var ids, subscriptionIDs pq.StringArray
	for _, i := range found {
		ids, subscriptionIDs = append(ids, i.ID), append(subscriptionIDs, i.SubscriptionID)
	}
	removed, err := s.DB.Exec(ctx, `WITH withdrawn AS (DELETE FROM notices WHERE incident_id = ANY($1)) DELETE FROM incidents WHERE id = ANY($1)`, ids)
	if err != nil {
		return 0, fmt.Errorf("erase incidents: %w", err)
	}
	// Mail that the first release queued names no workspace.
	return removed, s.Mail.DropThreads(ctx, subscriptionIDs)
}
