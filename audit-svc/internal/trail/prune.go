package trail

import (
	"context"
	"fmt"

	"github.com/lib/pq"
)

const trimStep = 5000

// trim removes the overflow of trails that have just grown, given one workspace
// and mode for each new entry. It skips locked rows, so replicas never wait for each other.
func (t *Trail) trim(ctx context.Context, workspaces pq.StringArray, modes pq.BoolArray) error {
	_, err := t.db.Exec(ctx, `
		DELETE FROM entries WHERE seq = ANY(ARRAY(
			SELECT seq FROM entries WHERE seq = ANY(ARRAY(
				SELECT overflow.seq
				FROM (SELECT DISTINCT * FROM unnest($1::text[], $2::boolean[])) AS grown (workspace_id, test_mode),
				LATERAL (
					SELECT seq FROM entries WHERE workspace_id = grown.workspace_id AND test_mode = grown.test_mode
					ORDER BY created_at DESC, seq DESC OFFSET $3
				) AS overflow
				LIMIT $4))
			FOR UPDATE SKIP LOCKED))`,
		workspaces, modes, t.limits.Entries, len(workspaces)+trimStep)
	if err != nil {
		return fmt.Errorf("trim audit trails: %w", err)
	}
	return nil
}

// Prune removes expired entries in small steps.
func (t *Trail) Prune(ctx context.Context) error {
	return t.db.DeleteInSteps(ctx, `
		DELETE FROM entries WHERE seq = ANY(ARRAY(
			SELECT seq FROM entries WHERE created_at <= $1 ORDER BY created_at LIMIT $2 FOR UPDATE SKIP LOCKED))`, t.horizon())
}
