// Package revision owns the current revision of each source. Publishers send
// opaque revisions; numbering them lets the dispatcher tell which is the latest,
// in whatever order it hears of them.
package revision

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Source names what an event is an observation of. No audience has a slash in it.
func Source(audience, subject string) string { return audience + "/" + subject }

// current is the latest revision of a source. A new source has the empty revision, which nobody can send.
type current struct {
	Source, Revision string
	Number           int64
}

// Locked numbers the revisions of some sources, which its transaction has locked.
type Locked struct {
	sources map[string]current
	fresh   []*peerv1.Revision
}

// Number returns the revision's number. One that differs from the source's current
// revision takes its event's key, which must have been reserved after Lock.
func (l *Locked) Number(source, revision string, key int64) *peerv1.Revision {
	if latest := l.sources[source]; latest.Revision == revision {
		return &peerv1.Revision{Source: source, Number: latest.Number}
	}
	numbered := &peerv1.Revision{Source: source, Number: key}
	l.sources[source] = current{Source: source, Revision: revision, Number: key}
	l.fresh = append(l.fresh, numbered)
	return numbered
}

// Fresh returns the revisions that Number found to be new, in order.
func (l *Locked) Fresh() []*peerv1.Revision { return l.fresh }

// Lock holds the sources until the context's transaction ends. It goes in
// sorted order, so that two replicas with some of the same sources cannot deadlock.
func Lock(ctx context.Context, db *postgres.DB, sources []string, now time.Time) (*Locked, error) {
	if len(sources) == 0 {
		return &Locked{}, nil
	}
	var rows []current
	err := db.Select(ctx, &rows, `
		INSERT INTO sources (source, seen_at)
		SELECT DISTINCT source COLLATE "C", $2::timestamptz FROM unnest($1::text[]) AS source ORDER BY 1
		ON CONFLICT (source) DO UPDATE SET seen_at = excluded.seen_at
		RETURNING source, revision, number`, pq.StringArray(sources), now)
	if err != nil {
		return nil, fmt.Errorf("lock %d sources: %w", len(sources), err)
	}
	locked := &Locked{sources: make(map[string]current, len(rows))}
	for _, row := range rows {
		locked.sources[row.Source] = row
	}
	return locked, nil
}

// Save stores the latest revision of each source that has changed.
func (l *Locked) Save(ctx context.Context, db *postgres.DB) error {
	if len(l.fresh) == 0 {
		return nil
	}
	var (
		sources, revisions pq.StringArray
		numbers            pq.Int64Array
	)
	for _, numbered := range l.fresh {
		if latest := l.sources[numbered.GetSource()]; latest.Number == numbered.GetNumber() {
			sources, revisions, numbers = append(sources, latest.Source), append(revisions, latest.Revision), append(numbers, latest.Number)
		}
	}
	_, err := db.Exec(ctx, `
		UPDATE sources SET revision = latest.revision, number = latest.number
		FROM unnest($1::text[], $2::text[], $3::bigint[]) AS latest (source, revision, number)
		WHERE sources.source = latest.source AND sources.source = ANY ($1::text[])`, sources, revisions, numbers)
	if err != nil {
		return fmt.Errorf("save %d revisions: %w", len(sources), err)
	}
	return nil
}

// Record notes revisions that were numbered elsewhere, so that the events they supersede are known as such.
func Record(ctx context.Context, db *postgres.DB, revisions []*peerv1.Revision, now time.Time) error {
	if len(revisions) == 0 {
		return nil
	}
	var (
		sources pq.StringArray
		numbers pq.Int64Array
	)
	for _, numbered := range revisions {
		sources, numbers = append(sources, numbered.GetSource()), append(numbers, numbered.GetNumber())
	}
	_, err := db.Exec(ctx, `
		INSERT INTO sources (source, number, seen_at)
		SELECT source COLLATE "C", max(number), $3::timestamptz
		FROM unnest($1::text[], $2::bigint[]) AS given (source, number) GROUP BY 1 ORDER BY 1
		ON CONFLICT (source) DO UPDATE SET number = greatest(sources.number, excluded.number), seen_at = excluded.seen_at`,
		sources, numbers, now)
	if err != nil {
		return fmt.Errorf("record %d revisions: %w", len(revisions), err)
	}
	return nil
}
