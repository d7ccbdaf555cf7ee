package revision

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Lock holds the sources until the context's transaction ends. It goes in
// sorted order, so that two replicas with some of the same sources cannot deadlock.
func Lock(ctx context.Context, db *postgres.DB, sources []string, now time.Time) (*Ledger, error) {
	if len(sources) == 0 {
		return &Ledger{}, nil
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
	ledger := &Ledger{sources: make(map[string]current, len(rows))}
	for _, row := range rows {
		ledger.sources[row.Source] = row
	}
	return ledger, nil
}

// Save stores the latest revision of each source that has changed.
func (l *Ledger) Save(ctx context.Context, db *postgres.DB) error {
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
