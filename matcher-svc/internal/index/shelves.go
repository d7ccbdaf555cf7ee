package index

// shelves holds a tree of subscriptions for each event pattern.
type shelves map[string]*node

func (sh shelves) add(subscription *Subscription) { sh.change(subscription, (*node).with) }

func (sh shelves) remove(subscription *Subscription) { sh.change(subscription, (*node).without) }

func (sh shelves) change(subscription *Subscription, apply func(*node, entry) *node) {
	patterns := disjoint(subscription.Events)
	var routes []*step
	routes, subscription.exact = routesOf(subscription.Filter)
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
}
