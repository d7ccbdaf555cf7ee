package index

import (
	"slices"

	"github.com/postrider-dev/postrider/internal/filter"
)

// search is one event's walk through the trees. It visits no node twice, however the event's arrays repeat themselves.
type search struct {
	event  Event
	reader *filter.Reader
	// Several routes may lead to one subscription, so those with a filter are remembered:
	// the first few in an array, which costs no allocation, and the rest in a map.
	seen      int
	firstSeen [32]*Subscription
	laterSeen map[*Subscription]struct{}

	candidates int
	matched    []*Subscription
}

func (s *search) visit(n *node) {
	if n == nil {
		return
	}
	for _, e := range n.leaf {
		s.consider(e)
	}
	if n.fork == nil {
		return
	}
	for subscription := range n.fork.terminal {
		s.consider(entry{subscription: subscription})
	}
	if len(n.fork.branches) == 0 {
		return
	}
	for _, path := range s.reader.Paths() {
		if b := n.fork.branches[path]; b != nil {
			s.descend(b, path)
		}
	}
}

// descend visits the nodes that the event's values at a path lead to.
func (s *search) descend(b *branch, path filter.Path) {
	values := s.reader.Values(path)
	lookUp(b.values, values, s.visit)
	b.ranges.containing(values, s.visit)
	s.visit(b.present)
	if len(b.words) > 0 {
		lookUp(b.words, s.reader.Words(path), s.visit)
	}
	if b.suffixes != nil {
		var reversed []filter.Value
		for _, value := range values {
			if text, ok := value.Text(); ok {
				reversed = append(reversed, reverseText(text))
			}
		}
		slices.Sort(reversed)
		b.suffixes.containing(reversed, s.visit)
	}
}

// lookUp visits the nodes under any of the sorted keys. It goes through the shorter of the two.
func lookUp[K ~string](nodes map[K]*node, keys []K, visit func(*node)) {
	if len(keys) <= len(nodes) {
		for _, key := range keys {
			visit(nodes[key])
		}
		return
	}
	for key, n := range nodes {
		if _, found := slices.BinarySearch(keys, key); found {
			visit(n)
		}
	}
}

// consider evaluates an entry that the walk has reached.
func (s *search) consider(e entry) {
	s.candidates++
	subscription := e.subscription
	var matches bool
	switch {
	case subscription.Filter == nil:
		matches = true // It is indexed once under patterns that do not overlap.
	case subscription.exact:
		matches = s.completes(e.route) && s.isNew(subscription)
	default:
		matches = s.isNew(subscription) && s.reader.Satisfies(subscription.Filter)
	}
	if matches && (!subscription.onAnyType || subscription.wantsType(s.event.Type)) {
		s.accept(subscription)
	}
}

func (s *search) completes(rest route) bool {
	for len(rest) > 0 && s.reader.Holds(rest[0]) {
		rest = rest[1:]
	}
	return len(rest) == 0
}

func (s *search) accept(subscription *Subscription) {
	if !subscription.isSubjectOfIncident(s.event) {
		s.matched = append(s.matched, subscription)
	}
}

// isNew reports true the first time that it is given a subscription.
func (s *search) isNew(subscription *Subscription) bool {
	if _, later := s.laterSeen[subscription]; later || slices.Contains(s.firstSeen[:], subscription) {
		return false
	}
	switch {
	case s.seen < len(s.firstSeen):
		s.firstSeen[s.seen] = subscription
	case s.laterSeen == nil:
		s.laterSeen = map[*Subscription]struct{}{subscription: {}}
	default:
		s.laterSeen[subscription] = struct{}{}
	}
	s.seen++
	return true
}
