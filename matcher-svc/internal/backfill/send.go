package backfill

import (
	"context"
	"slices"

	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	"github.com/postrider-dev/postrider/matcher-svc/internal/pack"
	"github.com/postrider-dev/postrider/matcher-svc/internal/trial"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// maxOrdinaryMatches is the most that a back-fill may have before its rows give way to live matches.
const maxOrdinaryMatches = 256

// sendPage leaves the oldest of the found events in the outbox, in the transaction that takes them off the job.
func (f *Filler) sendPage(ctx context.Context, j *job, s *search, found []int64) error {
	page, err := f.history.ScanKeys(ctx, found, 0)
	if err != nil {
		return err
	}
	// All of a job's rows go in one lane, to keep their order.
	bulk := len(found) > maxOrdinaryMatches || page.More || j.BeforeKey == scanned
	db := f.history.DB
	return db.InTx(ctx, func(ctx context.Context) (err error) {
		var ours bool
		if page.More {
			last := page.Events[len(page.Events)-1].Key
			ours, err = j.saveProgress(ctx, db, scanned, found[:slices.Index(found, last)], trial.Place{})
		} else {
			ours, err = j.finish(ctx, db)
		}
		if err != nil || !ours {
			return err
		}
		// The workspace's plan may have changed since they were found.
		events := slices.DeleteFunc(page.Events, func(event *history.Event) bool { return !s.reach.Has(event) })
		return f.write(ctx, s.subscription, events, bulk)
	})
}

// write makes one row of the events that still stand: a job may have been parked for days since it found them.
func (f *Filler) write(ctx context.Context, to *index.Subscription, events []*history.Event, bulk bool) error {
	erased, err := f.history.ErasedSince(ctx, events)
	if err != nil {
		return err
	}
	now := f.history.Now()
	events = slices.DeleteFunc(events, func(event *history.Event) bool { return !event.IsCurrent(now) || slices.Contains(erased, event.Key) })
	matched, err := f.history.MatchLate(ctx, events, to)
	if err != nil || len(matched) == 0 {
		return err
	}
	row := &peerv1.MatchBatch{Events: matched}
	if to.Ordered {
		return outbox.WriteTracked(ctx, f.history.DB, to.WorkspaceID, len(matched), pack.Row{MatchBatch: row}.First(), row)
	}
	if bulk {
		return outbox.WriteBulk(ctx, f.history.DB, to.WorkspaceID, len(matched), row)
	}
	return outbox.Write(ctx, f.history.DB, outbox.Matches, row)
}
