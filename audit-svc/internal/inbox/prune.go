package inbox

import (
	"context"
	"fmt"
	"time"
)

const receiptLife = 3 * time.Hour

// Prune removes old receipts in small steps.
//
// Age alone is not enough: a row whose acknowledgement was lost at the start of
// a long outage comes again at its end. So a receipt goes only if its source was
// still being read an hour after it, which is long enough for that to have happened.
func (in *Inbox) Prune(ctx context.Context) error {
	for _, source := range in.sources {
		err := in.db.DeleteInSteps(ctx, `
			DELETE FROM receipts WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM receipts
				WHERE source = $1 AND applied_at < (
					SELECT max(applied_at) - interval '1 hour' FROM receipts WHERE source = $1 AND applied_at < $2)
				ORDER BY applied_at LIMIT $3 FOR UPDATE SKIP LOCKED))`,
			source, in.now().Add(-receiptLife))
		if err != nil {
			return fmt.Errorf("prune the receipts of %s: %w", source, err)
		}
	}
	return nil
}
