package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/postgres"
)

const week = 7 * 24 * time.Hour

// SaveAddresses stores where the attempts went. It makes no round trip for addresses that it has stored this week.
func (s Store) SaveAddresses(ctx context.Context, now time.Time, attempts []*Attempt) error {
	thisWeek := now.Truncate(week)
	var unsaved []*Attempt
	for _, attempt := range attempts {
		if address := attempt.SentTo; address != nil && address.StoredWeek.Load() != thisWeek.Unix() {
			unsaved = append(unsaved, attempt)
		}
	}
	if len(unsaved) == 0 {
		return nil
	}
	// In one order, so that replicas cannot deadlock.
	slices.SortFunc(unsaved, func(a, b *Attempt) int { return cmp.Compare(a.SentTo.ID, b.SentTo.ID) })
	unsaved = slices.CompactFunc(unsaved, func(a, b *Attempt) bool { return a.SentTo.ID == b.SentTo.ID })
	_, err := s.Exec(ctx, `INSERT INTO addresses SELECT id, @week, url, workspace_id FROM @unsaved ON CONFLICT DO NOTHING`,
		postgres.Args{"week": thisWeek, "unsaved": postgres.TableOf(unsaved,
			postgres.Int("id", (*Attempt).addressID),
			postgres.Text("workspace_id", func(a *Attempt) string { return a.WorkspaceID }),
			postgres.Text("url", func(a *Attempt) string { return a.SentTo.URL }))})
	if err != nil {
		return fmt.Errorf("store addresses: %w", err)
	}
	s.AfterCommit(ctx, func() {
		for _, attempt := range unsaved {
			attempt.SentTo.StoredWeek.Store(thisWeek.Unix())
		}
	})
	return nil
}

// AttemptURLs returns where a delivery's attempts went, by their number. It leaves out those of which that is not known.
func (s Store) AttemptURLs(ctx context.Context, ref delivery.Ref) (map[int]string, error) {
	var rows []struct {
		Attempt int
		URL     string
	}
	err := s.Select(ctx, &rows, `
		SELECT d.sent_to[i] AS attempt, a.url
		FROM deliveries d, generate_series(1, cardinality(d.sent_to), 2) i, LATERAL (SELECT url FROM addresses WHERE id = d.sent_to[i + 1] LIMIT 1) a
		WHERE d.workspace_id = $1 AND d.key = $2 ORDER BY i`, ref.WorkspaceID, ref.Key)
	if err != nil {
		return nil, fmt.Errorf("read where attempts went: %w", err)
	}
	urls := make(map[int]string, len(rows))
	for _, row := range rows {
		urls[row.Attempt] = row.URL
	}
	return urls, nil
}

// pruneAddresses keeps an address for as long as a delivery that went to it can be kept without being replayed.
func (s Store) pruneAddresses(ctx context.Context, now time.Time, retention time.Duration) error {
	return s.DeleteInSteps(ctx, `
		DELETE FROM addresses WHERE ctid = ANY(ARRAY(SELECT ctid FROM addresses WHERE week < $1 LIMIT $2 FOR UPDATE SKIP LOCKED))`,
		now.Add(-week-giveUpAfter-retention))
}
