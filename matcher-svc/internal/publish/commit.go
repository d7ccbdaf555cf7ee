package publish

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/matcher-svc/internal/keys"
)

// commit makes a batch durable in one transaction, and returns an answer for each call.
func (b *Batcher) commit(ctx context.Context, batch []*call) (answers []answer, err error) {
	for {
		err = b.db.InTx(ctx, func(ctx context.Context) (err error) {
			answers, err = b.accept(ctx, batch)
			return err
		})
		// Another replica committed one of the ids first. The next try finds it stored, so the tries run out.
		if !postgres.Violates(err, "events_id") {
			return answers, err
		}
	}
}

func (b *Batcher) accept(ctx context.Context, batch []*call) ([]answer, error) {
	// Whoever takes this lock exclusively knows that every event is either committed or yet to read the feed.
	if _, err := b.db.Exec(ctx, `SELECT pg_advisory_xact_lock_shared(hashtext('matcher'), hashtext('matching'))`); err != nil {
		return nil, fmt.Errorf("take the matching lock: %w", err)
	}
	if err := b.view.CatchUp(ctx); err != nil {
		return nil, err
	}
	stored, err := storedFingerprints(ctx, b.db, batch)
	if err != nil {
		return nil, err
	}

	gate := admission{hasAudience: b.view.HasAudience, schemas: b.view.Schemas(), taken: stored}
	answers := make([]answer, len(batch))
	for i, c := range batch {
		answers[i] = gate.admit(c)
	}
	if len(gate.fresh) == 0 {
		return answers, nil
	}

	for _, e := range gate.fresh {
		e.matches = b.view.Match(e.forMatching())
		e.result.Matched = int32(len(e.matches))
	}
	now := b.now()
	if err := assignKeys(ctx, b.db, gate.fresh, now); err != nil {
		return nil, err
	}
	if err := insertEvents(ctx, b.db, gate.fresh, now); err != nil {
		return nil, err
	}
	return answers, writeMatches(ctx, b.db, gate.fresh, now)
}

// assignKeys reserves one block of keys for the events and their matches.
func assignKeys(ctx context.Context, db *postgres.DB, events []*accepted, now time.Time) error {
	count := 0
	for _, e := range events {
		count += 1 + len(e.matches)
	}
	next, err := keys.Reserve(ctx, db, count, now)
	if err != nil {
		return err
	}
	for _, e := range events {
		e.key = next
		next += 1 + int64(len(e.matches))
	}
	return nil
}
