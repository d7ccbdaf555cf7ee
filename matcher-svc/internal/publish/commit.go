package publish

import (
	"context"
	"time"

	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/matcher-svc/internal/keys"
	"github.com/postrider-dev/postrider/matcher-svc/internal/revision"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// commit makes a batch durable in one transaction, and returns an answer for each call.
func (b *Batcher) commit(ctx context.Context, batch []*call) (answers []answer, err error) {
	for {
		err = b.db.InTx(ctx, func(ctx context.Context) (err error) {
			answers, err = b.accept(ctx, batch, nil)
			return err
		})
		// Another replica committed one of the ids first. The next try finds it stored, so the tries run out.
		if !postgres.Violates(err, "events_id") {
			return answers, err
		}
	}
}

// accept admits, matches and stores a batch in the context's transaction. The revisions go out with its matches.
func (b *Batcher) accept(ctx context.Context, batch []*call, revisions []*peerv1.Revision) ([]answer, error) {
	// The first load is long, and holding the matching lock through it could hold up the other replicas.
	if !b.loaded.Load() {
		if err := b.catchUp(ctx); err != nil {
			return nil, err
		}
	}
	if err := joinMatching(ctx, b.db); err != nil {
		return nil, err
	}
	stored, err := storedFingerprints(ctx, b.db, batch)
	if err != nil {
		return nil, err
	}

	gate := admission{hasAudience: b.view.HasAudience, taken: stored}
	answers := make([]answer, len(batch))
	err = b.withCurrentView(ctx, func() {
		gate.schemas = b.view.Schemas()
		for i, c := range batch {
			answers[i] = gate.admit(c)
		}
		for _, e := range gate.fresh {
			e.matches, e.position = b.view.Match(e.forMatching()), b.view.Position()
			e.result.Matched = int32(len(e.matches))
		}
	})
	if err != nil {
		return nil, err
	}

	now := b.now()
	numbered, err := store(ctx, b.db, gate.fresh, now)
	if err != nil {
		return nil, err
	}
	return answers, writeMatches(ctx, b.db, gate.fresh, append(numbered, revisions...), now)
}

// store gives the events their keys and revision numbers, inserts them, and returns the revisions that are new.
func store(ctx context.Context, db *postgres.DB, events []*accepted, now time.Time) ([]*peerv1.Revision, error) {
	if len(events) == 0 {
		return nil, nil
	}
	var sources []string
	for _, e := range events {
		if e.sent.Revision != nil {
			sources = append(sources, e.source())
		}
	}
	// Keys that are reserved under the sources' locks are above every number that those sources have had.
	ledger, err := revision.Lock(ctx, db, sources, now)
	if err != nil {
		return nil, err
	}
	if err := assignKeys(ctx, db, events, now); err != nil {
		return nil, err
	}
	for _, e := range events {
		e.revision = e.givenRevision
		if e.sent.Revision != nil {
			e.revision = ledger.Number(e.source(), e.sent.GetRevision(), e.key)
		}
	}
	if err := ledger.Save(ctx, db); err != nil {
		return nil, err
	}
	return ledger.Fresh(), insertEvents(ctx, db, events, now)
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
