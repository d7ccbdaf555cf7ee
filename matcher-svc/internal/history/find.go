package history

import (
	"context"
	"fmt"
)

// Find returns the audience's event with that id, or nil if it has none.
func (h History) Find(ctx context.Context, audience, id string) (*Event, error) {
	var found []*Event
	err := h.DB.Select(ctx, &found, `SELECT `+eventColumns+` FROM events WHERE audience = $1 AND id = $2 AND accepted_at >= $3`,
		audience, id, h.horizon())
	if err != nil {
		return nil, fmt.Errorf("find an event: %w", err)
	}
	if len(found) == 0 {
		return nil, nil
	}
	return found[0], nil
}
