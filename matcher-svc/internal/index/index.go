// Package index owns finding the subscriptions that want an event. It does no
// I/O, and is not safe for concurrent use.
package index

import "github.com/postrider-dev/postrider/internal/filter"

// Broadcast is the audience of an event that is offered to every workspace.
const Broadcast = ""

// Subscription is what matching needs to know of one. It must not change once it is in the index.
type Subscription struct {
	ID          string
	WorkspaceID string
	Generation  int64
	// Events holds exact types, families such as "parcel.*", or "*".
	Events []string
	// Filter is nil for a subscription that wants every event of those types.
	Filter *filter.Filter
}

// Event is what matching needs to know of one.
type Event struct {
	// Audience is a workspace id, or Broadcast.
	Audience string
	Type     string
	Subject  string
	// Data is valid JSON.
	Data []byte
}

// shelf names the subscriptions that one audience reaches through one pattern.
type shelf struct{ audience, pattern string }

// Index holds subscriptions. Adding or removing one costs the same however many there are.
type Index struct {
	byID    map[string]*Subscription
	shelves map[shelf]map[*Subscription]struct{}
}

// New returns an empty index.
func New() *Index {
	return &Index{byID: map[string]*Subscription{}, shelves: map[shelf]map[*Subscription]struct{}{}}
}

// Put adds a subscription, in place of any with the same id.
func (x *Index) Put(subscription *Subscription) {
	x.Remove(subscription.ID)
	x.byID[subscription.ID] = subscription
	for _, place := range shelvesOf(subscription) {
		if x.shelves[place] == nil {
			x.shelves[place] = map[*Subscription]struct{}{}
		}
		x.shelves[place][subscription] = struct{}{}
	}
}

// Remove takes a subscription out, if it is there.
func (x *Index) Remove(id string) {
	subscription, ok := x.byID[id]
	if !ok {
		return
	}
	delete(x.byID, id)
	for _, place := range shelvesOf(subscription) {
		delete(x.shelves[place], subscription)
		if len(x.shelves[place]) == 0 {
			delete(x.shelves, place)
		}
	}
}

// Match returns the subscriptions that want the event, each once, in no fixed order.
func (x *Index) Match(event Event) []*Subscription {
	var matched []*Subscription
	for pattern := event.Type; pattern != ""; pattern = wider(pattern) {
		for subscription := range x.shelves[shelf{event.Audience, pattern}] {
			if subscription.accepts(event) {
				matched = append(matched, subscription)
			}
		}
	}
	return matched
}

func shelvesOf(subscription *Subscription) []shelf {
	var shelves []shelf
	for _, pattern := range disjoint(subscription.Events) {
		shelves = append(shelves, shelf{subscription.WorkspaceID, pattern}, shelf{Broadcast, pattern})
	}
	return shelves
}
