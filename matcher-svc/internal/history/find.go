package history

import (
	"context"
	"fmt"
)

// Find returns the audience's event with that id, or nil if it has none.
func (h History) Find(ctx context.Context, audience, id string) (*Event, error) {
	return h.find(ctx, `audience = $1 AND id = $2 AND accepted_at >= $3`, audience, id, h.horizon())
}

// FindByKey is Find for an event that has deliveries, and so is wanted past the retention too.
func (h History) FindByKey(ctx context.Context, key int64) (*Event, error) {
	return h.find(ctx, `key = $1`, key)
}

func (h History) find(ctx context.Context, condition string, args ...any) (*Event, error) {
	var found []*Event
	err := h.DB.Select(ctx, &found, `SELECT `+eventColumns+` FROM events WHERE `+condition, args...)
	if err != nil {
		return nil, fmt.Errorf("find an event: %w", err)
	}
	if len(found) == 0 {
		return nil, nil
	}
	return found[0], nil
}
