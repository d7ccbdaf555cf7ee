package index

import (
	"slices"
	"strings"

	"github.com/postrider-dev/postrider/internal/ident"
)

// wider returns the narrowest pattern that covers another: "a.b.c" gives
// "a.b.*", which gives "a.*", which gives "*", which gives "". Nothing covers
// the type of an incident, which a subscription gets only by naming it.
func wider(pattern string) string {
	if pattern == "*" || ident.IsIncidentEvent(pattern) {
		return ""
	}
	name := strings.TrimSuffix(pattern, ".*")
	return name[:strings.LastIndexByte(name, '.')+1] + "*"
}

// disjoint drops the patterns that another one covers. No event fits two of
// the rest, so matching has no doubles to remove.
func disjoint(patterns []string) []string {
	if len(patterns) == 1 {
		return patterns
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(patterns)))
	return slices.DeleteFunc(slices.Clone(distinct), func(pattern string) bool {
		for cover := wider(pattern); cover != ""; cover = wider(cover) {
			if _, found := slices.BinarySearch(distinct, cover); found {
				return true
			}
		}
		return false
	})
}
