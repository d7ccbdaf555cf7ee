package incident

import (
	"context"
)

const retention = 30 * day

// Prune removes, in small steps, the incidents that ended long ago and have nothing left to tell.
func (d *Desk) Prune(ctx context.Context) error {
	return d.DB.DeleteInSteps(ctx, `
		DELETE FROM incidents WHERE id = ANY(ARRAY(
			SELECT id FROM incidents
			WHERE ended_at <= $1 AND NOT EXISTS (SELECT FROM notices WHERE incident_id = incidents.id)
			LIMIT $2 FOR UPDATE SKIP LOCKED))`, d.Now().Add(-retention))
}
