// Package payload keeps recent events in memory, so that a first attempt need not read back what was just stored.
package payload

import (
	"context"
	"sync"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
)

const (
	generationBytes = 12 << 20
	// overhead is about what an entry costs beside its data.
	overhead = 256
)

// Cache holds two generations of events, and drops the older when the newer is full.
type Cache struct {
	store store.Store

	mu           sync.Mutex
	newer, older map[int64]*delivery.Event
	newerBytes   int
}

// NewCache returns an empty cache in front of the store.
func NewCache(l store.Store) *Cache { return &Cache{store: l, newer: map[int64]*delivery.Event{}} }

// Keep remembers events that are stored.
func (c *Cache) Keep(events []*delivery.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, event := range events {
		if c.newerBytes > generationBytes {
			c.older, c.newer, c.newerBytes = c.newer, make(map[int64]*delivery.Event, len(c.newer)), 0
		}
		c.newer[event.Key] = event
		c.newerBytes += len(event.Data) + overhead
	}
}

// Events returns the events by key. One that is no longer kept is nil.
func (c *Cache) Events(ctx context.Context, keys []int64) (map[int64]*delivery.Event, error) {
	found := map[int64]*delivery.Event{}
	var missing []int64
	c.mu.Lock()
	for _, key := range keys {
		if _, seen := found[key]; seen {
			continue
		}
		if found[key] = c.newer[key]; found[key] == nil {
			found[key] = c.older[key]
		}
		if found[key] == nil {
			missing = append(missing, key)
		}
	}
	c.mu.Unlock()
	if len(missing) == 0 {
		return found, nil
	}

	loaded, err := c.store.Events(ctx, missing...)
	if err != nil {
		return nil, err
	}
	c.Keep(loaded)
	for _, event := range loaded {
		found[event.Key] = event
	}
	return found, nil
}
