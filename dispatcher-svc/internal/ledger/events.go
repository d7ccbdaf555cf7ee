package ledger

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

const eventColumns = `key, id, type, audience, subject, occurred_at, data`

// Events returns those of the events that are still kept.
func (l Ledger) Events(ctx context.Context, keys ...int64) ([]*delivery.Event, error) {
	var events []*delivery.Event
	if err := l.Select(ctx, &events, `SELECT `+eventColumns+` FROM events WHERE key = ANY($1)`, pq.Array(keys)); err != nil {
		return nil, fmt.Errorf("read events: %w", err)
	}
	return events, nil
}
