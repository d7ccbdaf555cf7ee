package index

import (
	"slices"

	"github.com/postrider-dev/postrider/internal/ident"
)

// Wants reports whether the subscription should get the event. Index.Match gives the same answer for many at once.
func (s *Subscription) Wants(event Event) bool {
	return (event.Audience == Broadcast || event.Audience == s.WorkspaceID) &&
		s.wantsType(event.Type) && !s.isSubjectOfIncident(event) && s.Filter.Matches(event.Data)
}

func (s *Subscription) wantsType(eventType string) bool {
	for pattern := eventType; pattern != ""; pattern = wider(pattern) {
		if slices.Contains(s.Events, pattern) {
			return true
		}
	}
	return false
}

// isSubjectOfIncident keeps an incident from its own subscription: an endpoint that is failing is the wrong place to say so.
func (s *Subscription) isSubjectOfIncident(event Event) bool {
	return event.Subject == s.ID && ident.IsIncidentEvent(event.Type)
}
