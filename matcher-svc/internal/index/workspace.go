package index

import "slices"

// An event for one workspace never looks at the shared shelves, so other workspaces cannot slow it.
// Between these two sizes a workspace that gets such events is filed twice; any other, once.
const (
	// maxScanned is the size up to which a workspace's own events are tried on each member.
	maxScanned = 32
	// maxShared is the size past which a workspace is only on shelves of its own. It bounds both the
	// work of filling those, and how many of them a broadcast visits: 61 for a million subscriptions.
	maxShared = 1 << 14
)

// workspace holds the subscriptions of one.
type workspace struct {
	members []*Subscription
	// own is nil until it is needed.
	own shelves
}

func (w *workspace) join(subscription *Subscription) {
	if len(w.members) > 0 {
		// Neighbours share one copy of what they have in common.
		neighbour := w.members[len(w.members)-1]
		subscription.WorkspaceID = neighbour.WorkspaceID
		if slices.Equal(subscription.Events, neighbour.Events) {
			subscription.Events = neighbour.Events
		}
	}
	subscription.position = int32(len(w.members))
	w.members = append(w.members, subscription)
}

func (w *workspace) leave(subscription *Subscription) {
	last := len(w.members) - 1
	w.members[last].position = subscription.position
	w.members[subscription.position] = w.members[last]
	w.members = slices.Delete(w.members, last, last+1)
}

// shelve gives the workspace shelves of its own, unless it has them.
func (w *workspace) shelve() {
	if w.own != nil {
		return
	}
	w.own = shelves{}
	for _, member := range w.members {
		w.own.add(member)
	}
}

func (w *workspace) search(s *search) {
	if len(w.members) > maxScanned {
		w.shelve()
		w.own.search(s)
		return
	}
	for _, member := range w.members {
		if member.wantsType(s.event.Type) && s.reader.Satisfies(member.Filter) {
			s.accept(member)
		}
	}
}
