// Package payload finds events' data: in memory, in the store, or at the matcher if it was never copied.
package payload

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	cacheBytes = 16 << 20
	// overhead is about what an entry costs beside its data.
	overhead = 384
	// lifetime ends the entries whose deliveries go on waiting, or are sent by another replica.
	lifetime = 10 * time.Second
	// fetchTimeout keeps a silent matcher from holding up other deliveries.
	fetchTimeout = time.Second
)

// Cache keeps the events of waiting deliveries, so that a first attempt need not read back what was just stored.
type Cache struct {
	store   store.Store
	matcher peerv1.EventServiceClient
	entries *otter.Cache[int64, *entry]
}

type entry struct {
	event *delivery.Event
	// readsLeft frees the entry's room after its last delivery. It starts at zero if their number is unknown.
	readsLeft atomic.Int64
}

// NewCache returns an empty cache. Close it after use.
func NewCache(s store.Store, matcher peerv1.EventServiceClient) *Cache {
	return &Cache{store: s, matcher: matcher, entries: otter.Must(&otter.Options[int64, *entry]{
		MaximumWeight:    cacheBytes,
		Weigher:          func(_ int64, e *entry) uint32 { return uint32(len(e.event.Data) + overhead) },
		ExpiryCalculator: otter.ExpiryWriting[int64, *entry](lifetime),
	})}
}

// Close ends the cache's background work.
func (c *Cache) Close() { c.entries.StopAllGoroutines() }

// Keep remembers a stored event for a number of deliveries.
func (c *Cache) Keep(event *delivery.Event, deliveries int) {
	kept, _ := c.entries.SetIfAbsent(event.Key, &entry{event: event})
	kept.readsLeft.Add(int64(deliveries))
}

// Events returns the events of some deliveries by key. One that is
// kept nowhere is nil, and one whose data cannot be had just now has none.
func (c *Cache) Events(ctx context.Context, keys []int64) (map[int64]*delivery.Event, error) {
	reads := map[int64]int64{}
	for _, key := range keys {
		reads[key]++
	}
	found := make(map[int64]*delivery.Event, len(reads))
	var missing []int64
	for key, count := range reads {
		kept, cached := c.entries.GetEntryQuietly(key)
		if !cached {
			missing = append(missing, key)
			continue
		}
		if found[key] = kept.Value.event; kept.Value.readsLeft.Add(-count) == 0 {
			c.entries.Invalidate(key)
		}
	}
	if len(missing) == 0 {
		return found, nil
	}

	loaded, err := c.store.Events(ctx, missing...)
	if err != nil {
		return nil, err
	}
	fetching, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	for _, event := range loaded {
		switch err := c.Complete(fetching, event); {
		case err != nil:
			found[event.Key] = event
		case event.Data != nil:
			found[event.Key] = event
			if !event.Uncopied {
				c.Keep(event, 0)
			}
		}
	}
	return found, nil
}

// Complete gives an event from the store its data, if only the matcher has it. The data stays nil if that has pruned it.
func (c *Cache) Complete(ctx context.Context, event *delivery.Event) error {
	if !event.Uncopied {
		return nil
	}
	kept, err := c.matcher.FindEvent(ctx, &peerv1.FindEventRequest{Audience: event.Audience, Id: event.ID, Key: event.Key})
	if err != nil {
		return fmt.Errorf("ask the matcher for an event's data: %w", err)
	}
	if kept.GetEvent().GetKey() == event.Key { // the first release finds by id, which may have been used again
		event.Data = kept.GetEvent().GetData()
	}
	return nil
}
