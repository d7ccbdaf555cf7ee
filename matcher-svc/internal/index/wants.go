package index

import (
	"slices"

	"github.com/postrider-dev/postrider/internal/ident"
)

// Wants reports whether the subscription should get the event. Index.Match gives the same answer for many at once.
func (s *Subscription) Wants(event Event) bool {
	if event.Audience != Broadcast && event.Audience != s.WorkspaceID {
		return false
	}
	for pattern := event.Type; pattern != ""; pattern = wider(pattern) {
		if slices.Contains(s.Events, pattern) {
			return s.accepts(event)
		}
	}
	return false
}

// accepts holds the rules that remain once the audience and the type fit.
func (s *Subscription) accepts(event Event) bool {
	// An endpoint that is failing is the wrong place to say so.
	return (event.Subject != s.ID || !ident.IsIncidentEvent(event.Type)) && s.Filter.Matches(event.Data)
}
