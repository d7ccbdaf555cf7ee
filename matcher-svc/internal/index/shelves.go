package index

const (
	// anyType is the shelf that every event looks on. Its subscriptions have their patterns tried one by one.
	anyType = ""
	// maxCopies is how many places, over all its patterns, a subscription may take before it moves to that shelf.
	maxCopies = 256
)

// shelves holds a tree of subscriptions for each event pattern.
type shelves map[string]*node

func (sh shelves) add(subscription *Subscription) { sh.change(subscription, (*node).with) }

func (sh shelves) remove(subscription *Subscription) { sh.change(subscription, (*node).without) }

func (sh shelves) change(subscription *Subscription, apply func(*node, entry) *node) {
	patterns := disjoint(subscription.Events)
	routes, places, exact := routesOf(subscription.Filter)
	subscription.exact = exact
	subscription.onAnyType = len(patterns) > 1 && places > 1 && len(patterns)*places > maxCopies
	if subscription.onAnyType {
		patterns = []string{anyType}
	}
	for _, route := range routes {
		for _, pattern := range patterns {
			store(sh, pattern, apply(sh[pattern], entry{subscription, route}))
		}
	}
}

func (sh shelves) search(s *search) {
	for pattern := s.event.Type; pattern != ""; pattern = wider(pattern) {
		s.visit(sh[pattern])
	}
	s.visit(sh[anyType])
}
