package index

import (
	"cmp"
	"slices"

	"github.com/postrider-dev/postrider/internal/filter"
)

const (
	// maxSteps bounds the depth of a tree.
	maxSteps = 8
	// Choices multiply: two $in of 100 values lead to 10,000 places. So the conditions that must
	// hold together may lead to minPlaces, or placesPerOperand for each value that they name.
	// One that does not fit is left to the filter.
	minPlaces        = 64
	placesPerOperand = 10
)

// step is the first of a route's conditions. The nil route has none, so every event takes it.
type step struct {
	condition filter.Condition
	next      *step
}

// routesOf returns the routes along which a filter is filed. An event that matches
// the filter satisfies every condition on at least one of them. The same filter always gives the same routes.
func routesOf(f *filter.Filter) []*step {
	var routes []*step
	for _, conditions := range planAll(f.Conditions()).routes {
		var route *step
		for _, condition := range slices.Backward(conditions) {
			route = &step{condition, route}
		}
		routes = append(routes, route)
	}
	return routes
}

// plan is the routes for part of a filter.
type plan struct {
	routes [][]filter.Condition
	// places is the most places that the routes lead to, and operands is how many values the part names.
	places, operands int
}

func planOf(condition filter.Condition) plan {
	switch c := condition.(type) {
	case filter.And:
		return planAll(c)
	case filter.Or:
		var either plan
		for _, part := range c {
			p := planOf(part)
			either = plan{append(either.routes, p.routes...), either.places + p.places, either.operands + p.operands}
		}
		return either
	case filter.Not:
		return planAll(nil) // What an event lacks cannot be looked up.
	case filter.Text:
		words := make([]filter.Condition, len(c.Words))
		for i := range words {
			words[i] = filter.Text{Path: c.Path, Words: c.Words[i : i+1]}
		}
		return plan{[][]filter.Condition{ordered(words)}, 1, 1}
	case filter.In:
		places := max(len(c.Values), 1)
		return plan{[][]filter.Condition{{condition}}, places, places}
	default:
		return plan{[][]filter.Condition{{condition}}, 1, 1}
	}
}

// planAll joins the routes of conditions that must all hold.
func planAll(parts filter.And) plan {
	all := plan{routes: [][]filter.Condition{nil}, places: 1}
	var choices []plan
	for _, part := range parts {
		p := planOf(part)
		all.operands += p.operands
		if p.places == 1 {
			all.routes[0] = ordered(append(all.routes[0], p.routes[0]...))
		} else {
			choices = append(choices, p)
		}
	}
	// The widest choice always fits. It is likely to be a list of ids, which tells subscriptions apart best.
	slices.SortStableFunc(choices, func(a, b plan) int { return b.places - a.places })
	for i, p := range choices {
		if i == 0 || all.places*p.places <= max(minPlaces, placesPerOperand*all.operands) {
			all.routes, all.places = cross(all.routes, p.routes), all.places*p.places
		}
	}
	return all
}

func cross(these, those [][]filter.Condition) (joined [][]filter.Condition) {
	for _, this := range these {
		for _, that := range those {
			joined = append(joined, ordered(slices.Concat(this, that)))
		}
	}
	return joined
}

// ordered puts first the conditions that are likely to narrow the most for the least work, and keeps maxSteps.
func ordered(route []filter.Condition) []filter.Condition {
	slices.SortStableFunc(route, func(a, b filter.Condition) int {
		kindA, sizeA := rank(a)
		kindB, sizeB := rank(b)
		return cmp.Or(kindA-kindB, sizeB-sizeA)
	})
	return route[:min(len(route), maxSteps)]
}

// rank orders the kinds of condition. Within a kind, a longer list or word comes first.
func rank(condition filter.Condition) (kind, size int) {
	switch c := condition.(type) {
	case filter.Equals:
		return 0, 0
	case filter.In:
		return 1, len(c.Values)
	case filter.Text:
		return 2, len(c.Words[0])
	case filter.Suffix:
		return 3, len(c.Ending)
	case filter.Range:
		if c.Bounded() {
			return 4, 0
		}
		return 5, 0
	default:
		return 6, 0
	}
}
