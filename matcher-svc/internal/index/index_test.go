package index

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestPatternsMatchWholeParts(t *testing.T) {
	t.Parallel()
	x := New()
	for _, pattern := range []string{"*", "parcel", "parcel.*", "parcel.sold", "parcel.sold.*"} {
		x.Put(&Subscription{ID: pattern, WorkspaceID: "acme", Events: []string{pattern}})
	}
	for eventType, want := range map[string][]string{
		"parcel":            {"*", "parcel"},
		"parcel.sold":       {"*", "parcel.*", "parcel.sold"},
		"parcel.sold.again": {"*", "parcel.*", "parcel.sold.*"},
		"parcels.sold":      {"*"},
		"Parcel.sold":       {"*"},
	} {
		require.ElementsMatch(t, want, idsOf(x.Match(Event{Audience: "acme", Type: eventType})), eventType)
	}
}

func TestTheIndexAgreesWithAPlainScan(t *testing.T) {
	t.Parallel()
	ids, workspaces := rapid.StringMatching(`[1-6]`), rapid.StringMatching(`[xy]`)
	types := rapid.StringMatching(`[ab](\.[ab]){0,2}`)
	patterns := rapid.OneOf(types, rapid.StringMatching(`([ab]\.){0,2}\*`))

	rapid.Check(t, func(t *rapid.T) {
		x, all := New(), map[string]*Subscription{}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				s := &Subscription{ID: ids.Draw(t, "id"), WorkspaceID: workspaces.Draw(t, "workspace"), Events: rapid.SliceOfN(patterns, 1, 4).Draw(t, "events")}
				x.Put(s)
				all[s.ID] = s
			},
			"remove": func(t *rapid.T) {
				id := ids.Draw(t, "id")
				x.Remove(id)
				delete(all, id)
			},
			"match": func(t *rapid.T) {
				event := Event{Audience: rapid.OneOf(workspaces, rapid.Just(Broadcast)).Draw(t, "audience"), Type: types.Draw(t, "type")}
				var want []string
				for id, s := range all {
					if wants(s, event) {
						want = append(want, id)
					}
				}
				require.ElementsMatch(t, want, idsOf(x.Match(event)))
			},
		})
		for id := range all {
			x.Remove(id)
		}
		requireEmpty(t, x)
	})
}

func wants(s *Subscription, event Event) bool {
	return (event.Audience == Broadcast || event.Audience == s.WorkspaceID) && slices.ContainsFunc(s.Events, func(pattern string) bool {
		prefix, family := strings.CutSuffix(pattern, "*")
		return pattern == event.Type || family && strings.HasPrefix(event.Type, prefix)
	})
}

func idsOf(subscriptions []*Subscription) (ids []string) {
	for _, s := range subscriptions {
		ids = append(ids, s.ID)
	}
	return ids
}
