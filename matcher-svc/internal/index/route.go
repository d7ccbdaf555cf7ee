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
	// maxNodes bounds places times steps, at about what the longest $in takes alone. A filter that needs more
	// gets a narrow plan, which indexes no condition twice, and so costs at most a node for each value or word.
	maxNodes = 1 << 14
)

// route is the conditions that lead to a subscription, in order. Every event takes the empty route.
type route = []filter.Condition

// routesOf returns the routes along which a filter is indexed, always the same ones. An event that matches the
// filter satisfies every condition on at least one of them. If they are exact, the converse holds too.
func routesOf(f *filter.Filter) (routes []route, places int, exact bool) {
	conditions := f.Conditions()
	if isRoute(conditions) {
		return []route{conditions}, 1, true
	}
	p := planAll(conditions, false)
	if slices.ContainsFunc(p.routes, func(r route) bool { return p.places*len(r) > maxNodes }) {
		p = planAll(conditions, true)
	}
	mayBeCut := slices.ContainsFunc(p.routes, func(r route) bool { return len(r) == maxSteps })
	return p.routes, p.places, !p.partial && !mayBeCut
}

// isRoute reports whether conditions are a few equalities. Those need no plan, and the index keeps no copy of them.
func isRoute(conditions filter.And) bool {
	return len(conditions) <= maxSteps && !slices.ContainsFunc(conditions, func(condition filter.Condition) bool {
		_, equality := condition.(filter.Equals)
		return !equality
	})
}

// plan is the routes for part of a filter.
type plan struct {
	routes []route
	// places is the most places that the routes lead to, and operands is how many values the part names.
	places, operands int
	// partial is set if the routes leave something out.
	partial bool
}

func planOf(condition filter.Condition, narrow bool) plan {
	switch c := condition.(type) {
	case filter.And:
		return planAll(c, narrow)
	case filter.Or:
		var either plan
		for _, part := range c {
			p := planOf(part, narrow)
			either.routes = append(either.routes, p.routes...)
			either.places += p.places
			either.operands += p.operands
			either.partial = either.partial || p.partial
		}
		return either
	case filter.Not:
		// What an event lacks cannot be looked up.
		return plan{routes: []route{nil}, places: 1, partial: true}
	case filter.Text:
		words := make(route, len(c.Words))
		for i := range words {
			words[i] = filter.Text{Path: c.Path, Words: c.Words[i : i+1]}
		}
		// Word by word, a route cannot say that all must be in one string.
		return plan{routes: []route{ordered(words)}, places: 1, operands: 1, partial: len(words) > 1}
	case filter.In:
		places := max(len(c.Values), 1)
		return plan{routes: []route{{condition}}, places: places, operands: places}
	default:
		return plan{routes: []route{{condition}}, places: 1, operands: 1}
	}
}

// planAll joins the routes of conditions that must all hold. A narrow plan has only those of the widest choice, if there is one.
func planAll(parts filter.And, narrow bool) plan {
	all := plan{routes: []route{make(route, 0, min(len(parts), maxSteps))}, places: 1}
	var choices []plan
	for _, part := range parts {
		p := planOf(part, narrow)
		all.operands += p.operands
		all.partial = all.partial || p.partial
		if p.places == 1 {
			all.routes[0] = ordered(append(all.routes[0], p.routes[0]...))
		} else {
			choices = append(choices, p)
		}
	}
	// The widest choice always fits. It is likely to be a list of ids, which tells subscriptions apart best.
	slices.SortStableFunc(choices, func(a, b plan) int { return b.places - a.places })
	if narrow && len(choices) > 0 {
		widest := choices[0]
		widest.partial = widest.partial || len(parts) > 1
		return widest
	}
	for i, p := range choices {
		if i == 0 || all.places*p.places <= max(minPlaces, placesPerOperand*all.operands) {
			all.routes, all.places = cross(all.routes, p.routes), all.places*p.places
		} else {
			all.partial = true
		}
	}
	return all
}

func cross(these, those []route) (joined []route) {
	for _, this := range these {
		for _, that := range those {
			joined = append(joined, ordered(slices.Concat(this, that)))
		}
	}
	return joined
}

// ordered puts first the conditions that are likely to narrow the most for the least work, and keeps maxSteps.
func ordered(r route) route {
	slices.SortStableFunc(r, func(a, b filter.Condition) int {
		kindA, sizeA := rank(a)
		kindB, sizeB := rank(b)
		return cmp.Or(kindA-kindB, sizeB-sizeA)
	})
	return r[:min(len(r), maxSteps)]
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
