package backfill

import (
	"context"

	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// maxOrdinaryMatches is the most that a back-fill may have before its rows give way to live matches.
const maxOrdinaryMatches = 256

// send leaves the found events in the outbox, oldest first. It holds one page of payloads at a time.
func (f *Filler) send(ctx context.Context, to *index.Subscription, found []int64) error {
	bulk := len(found) > maxOrdinaryMatches
	for after := int64(0); ; {
		page, err := f.history.ScanKeys(ctx, found, after)
		if err != nil || len(page.Events) == 0 {
			return err
		}
		row := &peerv1.MatchBatch{}
		if row.Events, err = f.history.MatchLate(ctx, page.Events, to); err != nil {
			return err
		}
		if bulk = bulk || page.More; bulk {
			err = outbox.WriteBulk(ctx, f.history.DB, outbox.Matches, to.WorkspaceID, row)
		} else {
			err = outbox.Write(ctx, f.history.DB, outbox.Matches, row)
		}
		if err != nil || !page.More {
			return err
		}
		after = page.Events[len(page.Events)-1].Key
	}
}
