package history

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"
)

// Scan returns the next of the events within reach, whose keys are above after.
func (h History) Scan(ctx context.Context, reach Reach, after int64) (Page, error) {
	horizon := h.horizon()
	// Each audience is its own short walk of the index.
	page, err := h.page(ctx, oldestFirst, `
		SELECT own.* FROM unnest($3::text[]) AS reached (audience), LATERAL (
			SELECT key, octet_length(data) AS bytes FROM events
			WHERE audience = reached.audience AND key > $4 AND accepted_at >= $5 AND `+unerased+` ORDER BY key LIMIT $1
		) AS own`, pq.StringArray(reach), max(after, horizon.UnixMicro()-1), horizon)
	if err != nil {
		return Page{}, fmt.Errorf("scan the events after %d: %w", after, err)
	}
	return page, nil
}

// ScanBack returns, newest first, the next of the events within
// reach that were accepted since a time, and whose keys are below before.
func (h History) ScanBack(ctx context.Context, reach Reach, since time.Time, before int64) (Page, error) {
	if horizon := h.horizon(); since.Before(horizon) {
		since = horizon
	}
	page, err := h.page(ctx, newestFirst, `
		SELECT own.* FROM unnest($3::text[]) AS reached (audience), LATERAL (
			SELECT key, octet_length(data) AS bytes FROM events
			WHERE audience = reached.audience AND key < $4 AND key >= $5 AND accepted_at >= $6 AND `+unerased+` ORDER BY key DESC LIMIT $1
		) AS own`, pq.StringArray(reach), before, since.UnixMicro(), since)
	if err != nil {
		return Page{}, fmt.Errorf("scan the events before %d: %w", before, err)
	}
	return page, nil
}

// ScanKeys returns, oldest first, the next of the events with the given keys that are above after.
func (h History) ScanKeys(ctx context.Context, keys []int64, after int64) (Page, error) {
	page, err := h.page(ctx, oldestFirst, `
		SELECT key, octet_length(data) AS bytes FROM events WHERE key = ANY ($3::bigint[]) AND key > $4 AND accepted_at >= $5 AND `+unerased,
		pq.Int64Array(keys), after, h.horizon())
	if err != nil {
		return Page{}, fmt.Errorf("read %d events by key: %w", len(keys), err)
	}
	return page, nil
}

const (
	maxPageEvents = 1000
	// maxPageBytes is more than any one event has, so a page is empty only at the end.
	maxPageBytes = 4 << 20
)

// Page is some events in order of key.
type Page struct {
	Events []*Event
	// More says that the page ended at a limit, and another may follow its last key.
	More bool
}

// direction is the order of a page.
type direction string

const (
	oldestFirst direction = "key"
	newestFirst direction = "key DESC"
)

// page reads as many of the candidates as fit. Their query gives key and bytes for
// at most $1 events, and has the parameters from $3 on. Measuring data does not read it.
func (h History) page(ctx context.Context, order direction, candidates string, args ...any) (Page, error) {
	var rows []struct {
		Event
		Candidates int
	}
	err := h.DB.Select(ctx, &rows, `
		WITH candidates AS (`+candidates+` ORDER BY `+string(order)+` LIMIT $1), measured AS (
			SELECT key, sum(bytes) OVER (ORDER BY `+string(order)+`) AS bytes_so_far, count(*) OVER () AS candidates FROM candidates
		)
		SELECT `+eventColumns+`, candidates FROM measured JOIN events USING (key) WHERE bytes_so_far <= $2 ORDER BY `+string(order),
		append([]any{maxPageEvents, maxPageBytes}, args...)...)
	if err != nil {
		return Page{}, err
	}
	var page Page
	for i := range rows {
		page.Events = append(page.Events, &rows[i].Event)
		page.More = len(rows) == maxPageEvents || len(rows) < rows[i].Candidates
	}
	return page, nil
}
