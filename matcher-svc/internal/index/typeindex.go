package index

const (
	// anyType is the key of the tree that every event searches. Its subscriptions have their patterns tried one by one.
	anyType = ""
	// maxCopies is how many places, over all its patterns, a subscription may take before it moves to that tree.
	maxCopies = 256
)

// typeIndex holds a tree of subscriptions for each event pattern.
type typeIndex map[string]*node

func (ti typeIndex) add(subscription *Subscription) { ti.change(subscription, (*node).with) }

func (ti typeIndex) remove(subscription *Subscription) { ti.change(subscription, (*node).without) }

func (ti typeIndex) change(subscription *Subscription, apply func(*node, entry) *node) {
	patterns := disjoint(subscription.Events)
	routes, places, exact := routesOf(subscription.Filter)
	subscription.exact = exact
	subscription.onAnyType = len(patterns) > 1 && places > 1 && len(patterns)*places > maxCopies
	if subscription.onAnyType {
		patterns = []string{anyType}
	}
	for _, route := range routes {
		for _, pattern := range patterns {
			store(ti, pattern, apply(ti[pattern], entry{subscription, route}))
		}
	}
}

func (ti typeIndex) search(s *search) {
	for pattern := s.event.Type; pattern != ""; pattern = parentPattern(pattern) {
		s.visit(ti[pattern])
	}
	s.visit(ti[anyType])
}
