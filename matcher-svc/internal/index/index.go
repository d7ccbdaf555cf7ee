// Package index owns finding the subscriptions that want an event. It does no
// I/O, and is not safe for concurrent use.
//
// A subscription is indexed by audience (workspace.go), then by event pattern (typeindex.go), then
// in a tree (tree.go) along the conditions that its filter requires (route.go). An event walks
// the trees (search.go), and each candidate that it reaches is checked against its remaining conditions.
// That work is charged to the workspace that causes it (meter.go).
package index

import (
	"slices"

	"github.com/postrider-dev/postrider/internal/filter"
)

// Broadcast is the audience of an event that is offered to every workspace.
const Broadcast = ""

// Subscription holds the fields of a subscription that matching needs.
type Subscription struct {
	ID          string
	WorkspaceID string
	Generation  int64
	// Events holds exact types, families such as "parcel.*", or "*".
	Events []string
	// Filter is nil for a subscription that wants every event of those types.
	Filter *filter.Filter

	// position is its place among its workspace's members.
	position int32
	// Ordered is set if its deliveries keep the order of their events.
	Ordered bool
	// exact is set if its routes say all that its filter does.
	exact bool
	// onAnyType is set if it is indexed without regard to its patterns.
	onAnyType bool
}

// Size is the length of the subscription's rules, to which the work and the memory of indexing it are in proportion.
func (s *Subscription) Size() int { return SizeOf(s.Events, s.Filter.Size()) }

// SizeOf is Size before the filter has been parsed.
func SizeOf(events []string, filterBytes int) int {
	for _, pattern := range events {
		filterBytes += len(pattern)
	}
	return filterBytes
}

// Event holds the fields of an event that matching needs.
type Event struct {
	// Audience is a workspace id, or Broadcast.
	Audience string
	Type     string
	Subject  string
	// Data is valid JSON.
	Data []byte
}

// Index holds subscriptions. Adding or removing one touches only the places where it is indexed.
type Index struct {
	byID       map[string]*Subscription
	workspaces map[string]*workspace
	// A broadcast searches the shared index, and the own indexes of the few workspaces that are too large or costly for it.
	shared typeIndex
	large  map[*workspace]struct{}
	reader *filter.Reader
}

// New returns an empty index.
func New() *Index {
	return &Index{
		byID:       map[string]*Subscription{},
		workspaces: map[string]*workspace{},
		shared:     typeIndex{},
		large:      map[*workspace]struct{}{},
		reader:     filter.NewReader(),
	}
}

// Put adds a subscription, in place of any with the same id. From then on it
// belongs to this index: the caller may read it, but not change it.
func (x *Index) Put(subscription *Subscription) {
	x.Remove(subscription.ID)
	x.byID[subscription.ID] = subscription
	x.reader.Watch(subscription.Filter)

	w := x.workspaces[subscription.WorkspaceID]
	if w == nil {
		w = &workspace{}
		x.workspaces[subscription.WorkspaceID] = w
	}
	if !x.isLarge(w) && (len(w.members) >= maxShared || w.bytes+subscription.Size() > maxSharedBytes) {
		x.removeFromShared(w)
	}
	w.addMember(subscription)
	if w.own != nil {
		w.own.add(subscription)
	}
	if !x.isLarge(w) {
		x.shared.add(subscription)
	}
}

// Remove takes a subscription out, if it is there.
func (x *Index) Remove(id string) {
	subscription, ok := x.byID[id]
	if !ok {
		return
	}
	delete(x.byID, id)
	x.reader.Forget(subscription.Filter)

	w := x.workspaces[subscription.WorkspaceID]
	w.removeMember(subscription)
	if w.own != nil {
		w.own.remove(subscription)
	}
	if !x.isLarge(w) {
		x.shared.remove(subscription)
	}
	if len(w.members) == 0 {
		delete(x.workspaces, subscription.WorkspaceID)
		delete(x.large, w)
	}
}

// RemoveSome takes out up to limit of a workspace's subscriptions.
func (x *Index) RemoveSome(workspaceID string, limit int) {
	for w := x.workspaces[workspaceID]; w != nil && len(w.members) > 0 && limit > 0; limit-- {
		x.Remove(w.members[len(w.members)-1].ID)
	}
}

// Find returns the subscription with that id, or nil.
func (x *Index) Find(id string) *Subscription { return x.byID[id] }

// Count returns how many subscriptions a workspace has.
func (x *Index) Count(workspaceID string) int {
	if w := x.workspaces[workspaceID]; w != nil {
		return len(w.members)
	}
	return 0
}

// Size returns the sum of the sizes of a workspace's subscriptions.
func (x *Index) Size(workspaceID string) int {
	if w := x.workspaces[workspaceID]; w != nil {
		return w.bytes
	}
	return 0
}

// Match returns the subscriptions that want the event, each once, in no fixed order, whatever that costs.
func (x *Index) Match(event Event) []*Subscription {
	matched, _ := x.MatchWithin(event, &Meter{Unlimited: true})
	return matched
}

// MatchWithin is Match for the workspaces that stay within their budgets. It returns
// none of the others' subscriptions, but names each of them that may want the event.
func (x *Index) MatchWithin(event Event, meter *Meter) (matched []*Subscription, skipped []string) {
	x.reader.Load(event.Data)
	defer x.reader.Load(nil)
	meter.begin(event)

	s := search{event: event, reader: x.reader, meter: meter}
	if event.Audience == Broadcast {
		x.shared.search(&s)
		for w := range x.large {
			w.own.search(&s)
		}
	} else if w := x.workspaces[event.Audience]; w != nil {
		w.search(&s)
	}
	if len(s.skipped) == 0 {
		return s.matched, nil
	}
	for _, id := range s.skipped {
		if w := x.workspaces[id]; len(w.members) > minEvicted && !x.isLarge(w) {
			x.removeFromShared(w)
		}
	}
	return slices.DeleteFunc(s.matched, func(found *Subscription) bool { return meter.accountOf(found.WorkspaceID).over }), s.skipped
}

func (x *Index) isLarge(w *workspace) bool {
	_, large := x.large[w]
	return large
}

// removeFromShared moves a workspace from the shared index to its own, permanently.
func (x *Index) removeFromShared(w *workspace) {
	w.buildIndex()
	for _, member := range w.members {
		x.shared.remove(member)
	}
	x.large[w] = struct{}{}
}
