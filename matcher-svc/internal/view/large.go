package view

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Indexing takes time and memory in proportion to a subscription's rules, and holds up every publish
// meanwhile. Small rules are always indexed at once. A workspace has a budget for those over smallRules.
const (
	smallRules = 2 << 10
	// largeBurst is what may be added to the index or removed from it at once, and largeRate in a second.
	largeBurst, largeRate = 128 << 10, 512 << 10
	// maxLargeBytes is what the index holds of one workspace's large rules.
	maxLargeBytes = 8 << 20
	// RetryLarge is how long a whole burst takes to come back.
	RetryLarge = time.Second * largeBurst / largeRate
)

// change is what a row of the feed does to the index.
type change struct {
	workspaceID, id string
	position        int64
	// removes and adds are the sizes of large rules, and zero for small ones.
	removes, adds int
}

func (v *View) changeOf(row *peerv1.Subscription) change {
	c := change{workspaceID: row.GetWorkspaceId(), id: row.GetId(), position: row.GetPosition()}
	if old := v.active.Find(c.id); old != nil && old.WorkspaceID == c.workspaceID && old.Size() > smallRules {
		c.removes = old.Size()
	}
	size := index.SizeOf(row.GetEvents(), len(bytes.TrimSpace(row.GetFilter())))
	if size > smallRules && row.GetEnabled() && !row.GetRemoved() && !row.GetTestMode() {
		c.adds = size
	}
	return c
}

// cost is at most a burst, so that a change of any size gets its turn.
func (c change) cost() int { return min(c.removes+c.adds, largeBurst) }

// largeRules keeps the workspaces' budgets, and the changes that wait for them.
type largeRules struct {
	budgets map[string]*budget
	// waiting holds changes by workspace and subscription. It has no rules, so it stays small.
	waiting map[string]map[string]change
}

type budget struct {
	pace    *rate.Limiter
	indexed int
}

func newLargeRules() largeRules {
	return largeRules{budgets: map[string]*budget{}, waiting: map[string]map[string]change{}}
}

func (b *budget) hasRoom(c change) bool { return b.indexed-c.removes+c.adds <= maxLargeBytes }

// admit reports whether to make a change now. If not, it waits, in place of any earlier one of that subscription.
func (l largeRules) admit(c change) bool {
	if c.cost() > 0 {
		b := l.budgets[c.workspaceID]
		if b == nil {
			b = &budget{pace: rate.NewLimiter(largeRate, largeBurst)}
			l.budgets[c.workspaceID] = b
		}
		if !b.hasRoom(c) || !b.pace.AllowN(time.Now(), c.cost()) {
			if l.waiting[c.workspaceID] == nil {
				l.waiting[c.workspaceID] = map[string]change{}
			}
			l.waiting[c.workspaceID][c.id] = c
			return false
		}
		b.indexed += c.adds - c.removes
	}
	if delete(l.waiting[c.workspaceID], c.id); len(l.waiting[c.workspaceID]) == 0 {
		delete(l.waiting, c.workspaceID)
	}
	return true
}

// HasWaiting reports whether any change is yet to be indexed.
func (v *View) HasWaiting() bool { return len(v.large.waiting) > 0 }

// Waiting returns, for each workspace that has changes waiting, the ids of as many subscriptions as its budget has room for.
func (v *View) Waiting() map[string][]string {
	affordable := map[string][]string{}
	for workspaceID, changes := range v.large.waiting {
		b := v.large.budgets[workspaceID]
		var ids []string
		left := int(b.pace.Tokens())
		for id, c := range changes {
			if b.hasRoom(c) && c.cost() <= left && len(ids) < fetchAtOnce {
				ids, left = append(ids, id), left-c.cost()
			}
		}
		affordable[workspaceID] = ids
	}
	return affordable
}

// fetchAtOnce keeps the answer small, since it also has each subscription's certificates and body.
const fetchAtOnce = 250

// Fetch reads the present rows of subscriptions that Waiting named. Any goroutine may call it.
func (v *View) Fetch(ctx context.Context, ids []string) (rows []*peerv1.Subscription, err error) {
	reply, err := v.feed.Destinations(ctx, &peerv1.DestinationsRequest{SubscriptionIds: ids})
	if err != nil {
		return nil, fmt.Errorf("read %d large subscriptions: %w", len(ids), err)
	}
	for _, destination := range reply.GetDestinations() {
		rows = append(rows, destination.GetSubscription())
	}
	return rows, nil
}

// ApplyWaiting makes a change that waited. If the row is another version than that, the feed brings it.
func (v *View) ApplyWaiting(row *peerv1.Subscription) {
	c, waits := v.large.waiting[row.GetWorkspaceId()][row.GetId()]
	if waits && c.position == row.GetPosition() && v.large.admit(c) {
		v.put(row)
	}
}
