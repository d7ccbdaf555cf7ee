package destination

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	capacity = 20_000
	// pageSize bounds both a load and a page of changes.
	pageSize = 1000
)

// Cache answers with subscriptions as they stand at the time of the call.
type Cache struct {
	feed    peerv1.FeedServiceClient
	catalog *profile.Catalog
	ring    keyring.Ring

	mu sync.Mutex
	// position is how far the feed has been applied: no entry misses a change up to it.
	position int64
	entries  *simplelru.LRU[string, *Destination]
}

// NewCache returns an empty cache.
func NewCache(feed peerv1.FeedServiceClient, catalog *profile.Catalog, ring keyring.Ring) (*Cache, error) {
	entries, err := simplelru.NewLRU[string, *Destination](capacity, nil)
	return &Cache{feed: feed, catalog: catalog, ring: ring, entries: entries}, err
}

// Current returns a Destination for each id, reflecting every change that was
// acknowledged before the call. Call it once for a batch, after forming the batch.
func (c *Cache) Current(ctx context.Context, ids ...string) (map[string]*Destination, error) {
	if err := c.catchUp(ctx); err != nil {
		return nil, err
	}

	found := make(map[string]*Destination)
	var missing []string
	c.mu.Lock()
	for _, id := range ids {
		if _, seen := found[id]; seen {
			continue
		}
		d, cached := c.entries.Get(id)
		if !cached {
			d = &Destination{SubscriptionID: id, Removed: true} // unless the load knows better
			missing = append(missing, id)
		}
		found[id] = d
	}
	c.mu.Unlock()

	for page := range slices.Chunk(missing, pageSize) {
		if err := c.load(ctx, page, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// One is Current for a single subscription, and takes any text for its id.
func (c *Cache) One(ctx context.Context, id string) (*Destination, error) {
	if !ident.Valid(id) {
		return &Destination{Removed: true}, nil
	}
	found, err := c.Current(ctx, id)
	return found[id], err
}

// catchUp evicts whatever has changed.
func (c *Cache) catchUp(ctx context.Context) error {
	c.mu.Lock()
	since := c.position
	c.mu.Unlock()

	changes, err := c.feed.Changes(ctx, &peerv1.ChangesRequest{Since: since, Limit: pageSize})
	farBehind := changes.GetMore()
	if farBehind { // starting afresh is cheaper than reading a large import
		changes, err = c.feed.Changes(ctx, &peerv1.ChangesRequest{Since: since})
	}
	if err != nil {
		return fmt.Errorf("read the change feed: %w", err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if changes.GetPosition() <= c.position {
		return nil
	}
	c.position = changes.GetPosition()
	if farBehind {
		c.entries.Purge()
	}
	for _, subscription := range changes.GetSubscriptions() {
		c.entries.Remove(subscription.GetId())
	}
	c.evictWorkspaces(changes.GetWorkspaces())
	return nil
}

func (c *Cache) evictWorkspaces(workspaces []*peerv1.Workspace) {
	if len(workspaces) == 0 {
		return
	}
	changed := make(map[string]bool, len(workspaces))
	for _, workspace := range workspaces {
		changed[workspace.GetId()] = true
	}
	for _, d := range c.entries.Values() {
		if changed[d.WorkspaceID] {
			c.entries.Remove(d.SubscriptionID)
		}
	}
}

func (c *Cache) load(ctx context.Context, ids []string, into map[string]*Destination) error {
	loaded, err := c.feed.Destinations(ctx, &peerv1.DestinationsRequest{SubscriptionIds: ids, WithoutRules: true})
	if err != nil {
		return fmt.Errorf("load subscriptions: %w", err)
	}
	for _, source := range loaded.GetDestinations() {
		into[source.GetSubscription().GetId()] = build(source, c.catalog, c.ring)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	// A snapshot older than the cache may lack a change whose eviction has already been and gone.
	if loaded.GetPosition() >= c.position {
		for _, id := range ids {
			c.entries.Add(id, into[id])
		}
	}
	return nil
}
