// Package index owns finding the subscriptions that want an event. It does no
// I/O, and is not safe for concurrent use.
//
// A subscription is indexed by audience (workspace.go), then by event pattern (typeindex.go), then
// in a tree (tree.go) along the conditions that its filter requires (route.go). An event walks
// the trees (search.go), and each candidate that it reaches is checked against its remaining conditions.
package index

import "github.com/postrider-dev/postrider/internal/filter"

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
	// exact is set if its routes say all that its filter does.
	exact bool
	// onAnyType is set if it is indexed without regard to its patterns.
	onAnyType bool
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
	// A broadcast searches the shared index, and the own indexes of the few workspaces larger than maxShared.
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
	w.addMember(subscription)
	if w.own != nil {
		w.own.add(subscription)
	}
	if !x.isLarge(w) {
		x.shared.add(subscription)
		if len(w.members) > maxShared {
			x.removeFromShared(w)
		}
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

// Match returns the subscriptions that want the event, each once, in no fixed order.
func (x *Index) Match(event Event) []*Subscription {
	x.reader.Load(event.Data)
	defer x.reader.Load(nil)

	s := search{event: event, reader: x.reader}
	if event.Audience == Broadcast {
		x.shared.search(&s)
		for w := range x.large {
			w.own.search(&s)
		}
	} else if w := x.workspaces[event.Audience]; w != nil {
		w.search(&s)
	}
	return s.matched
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
