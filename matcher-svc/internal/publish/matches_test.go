package publish

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func withMatches(audience string, matches, bytes int) *accepted {
	return &accepted{
		event:   newEvent(&postriderv1.PublishRequest{WorkspaceId: &audience, Data: make([]byte, bytes)}, ""),
		matches: slices.Repeat([]*index.Subscription{{}}, matches),
	}
}

func TestOnlyAnAudienceWithManyMatchesGoesInBulk(t *testing.T) {
	t.Parallel()
	events := []*accepted{withMatches("busy", 200, 2), withMatches("calm", 256, 2), withMatches("busy", 57, 2)}
	ordinary, bulk := splitByFanOut(events)
	require.Equal(t, []*accepted{events[1]}, ordinary)
	require.Equal(t, map[string][]*accepted{events[0].audience: {events[0], events[2]}}, bulk)
}

func TestRowsAreBoundedByMatchesAndByBytes(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		events []*accepted
		want   [][]int
	}{
		"no match":     {[]*accepted{withMatches("w", 0, 2)}, nil},
		"exactly full": {[]*accepted{withMatches("w", 500, 2), withMatches("w", 0, 2)}, [][]int{{500}}},
		"many matches": {[]*accepted{withMatches("w", 300, 2), withMatches("w", 750, 2), withMatches("w", 1, 2)}, [][]int{{300, 200}, {500}, {50, 1}}},
		"large data":   {slices.Repeat([]*accepted{withMatches("w", 1, maxDataBytes)}, 5), [][]int{{1, 1, 1, 1}, {1}}},
	} {
		var rows [][]int
		for row := range packMatches(tc.events, time.Now()) {
			var counts []int
			for _, event := range row.GetEvents() {
				counts = append(counts, len(event.GetMatches()))
			}
			rows = append(rows, counts)
		}
		require.Equal(t, tc.want, rows, name)
	}
}
