package area

import (
	"fmt"
	"strings"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/parcel"
)

// Known holds the parcels that have each number: all of them, or enough to show that there are several.
type Known map[string][]parcel.ID

func bare(id parcel.ID) bool { return id.State == "" }

// BareNumbers returns the numbers that Resolve needs to know about.
func (a *Area) BareNumbers() []string {
	var numbers []string
	for _, id := range a.parcels {
		if bare(id) {
			numbers = append(numbers, id.Number)
		}
	}
	return numbers
}

// Resolve replaces each bare number with the one parcel that has it, and drops repeats.
func (a *Area) Resolve(known Known) error {
	var (
		resolved []parcel.ID
		problems []string
	)
	seen := map[parcel.ID]bool{}
	for _, id := range a.parcels {
		switch holders := known[id.Number]; {
		case !bare(id):
		case len(holders) == 1:
			id = holders[0]
		case len(holders) == 0:
			problems = append(problems, fmt.Sprintf("%q names no known parcel", id.Number))
		default:
			problems = append(problems, fmt.Sprintf("%q names several parcels, among them %q and %q", id.Number, holders[0], holders[1]))
		}
		if !seen[id] {
			seen[id], resolved = true, append(resolved, id)
		}
	}
	if len(problems) > 0 {
		return unresolved(problems)
	}
	a.parcels = resolved
	return nil
}

func unresolved(problems []string) error {
	const shown = 10
	if more := len(problems) - shown; more > 0 {
		problems = append(problems[:shown], fmt.Sprintf("and %d more", more))
	}
	return fault.New(fault.ParcelIdentityUnresolved,
		"filter_value.parcel_ids: %s; write each as state_fips:county_fips:parcel_id", strings.Join(problems, "; "))
}
