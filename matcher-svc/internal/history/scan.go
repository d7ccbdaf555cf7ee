package history

import (
	"context"
	"fmt"

	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
)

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

// Scan returns the next of a workspace's own and the broadcast events, whose keys are above after.
func (h History) Scan(ctx context.Context, workspaceID string, after int64) (Page, error) {
	var rows []struct {
		Event
		Candidates int
	}
	horizon := h.horizon()
	// Each audience is its own short walk of the index. Measuring data does not read it.
	err := h.DB.Select(ctx, &rows, `
		WITH candidates AS (
			SELECT own.* FROM (VALUES ($1::text), ($2::text)) AS reached (audience), LATERAL (
				SELECT key, octet_length(data) AS bytes FROM events
				WHERE audience = reached.audience AND key > $3 AND accepted_at >= $4 ORDER BY key LIMIT $5
			) AS own ORDER BY key LIMIT $5
		), measured AS (
			SELECT key, sum(bytes) OVER (ORDER BY key) AS bytes_so_far, count(*) OVER () AS candidates FROM candidates
		)
		SELECT `+eventColumns+`, candidates FROM measured JOIN events USING (key) WHERE bytes_so_far <= $6 ORDER BY key`,
		workspaceID, index.Broadcast, max(after, horizon.UnixMicro()-1), horizon, maxPageEvents, maxPageBytes)
	if err != nil {
		return Page{}, fmt.Errorf("scan the events after %d: %w", after, err)
	}
	var page Page
	for i := range rows {
		page.Events = append(page.Events, &rows[i].Event)
		page.More = len(rows) == maxPageEvents || len(rows) < rows[i].Candidates
	}
	return page, nil
}
