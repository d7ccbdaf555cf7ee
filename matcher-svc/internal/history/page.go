package history

import "context"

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
