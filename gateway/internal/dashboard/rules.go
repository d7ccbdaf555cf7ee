package dashboard

import (
	"slices"
	"strings"
	"unicode"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

var errNoEvents = fault.Invalid("events: choose at least one")

// rules is the part of a form that chooses events: their types, and a filter.
type rules struct {
	Choices []choice
	// Others are the chosen types and families that the catalogue lacks.
	Others      string
	FilterField string
	// Check is set when the visitor has asked for one.
	Check *postriderv1.CheckFilterResponse
}

type choice struct {
	Name, Description string
	Chosen            bool
}

// isDryRun reports whether the form was sent to try its rules, and not to save them.
func (rc *requestContext) isDryRun() bool { return rc.Form.Has("check") }

func (f *form) events() []string {
	typed := strings.FieldsFunc(f.Get("other_events"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	return asSet(slices.Concat(f.Values["events"], typed))
}

func (rc *requestContext) rules(filterField string) (rules, error) {
	catalogue, err := rc.eventTypes.DescribeEventTypes(rc.ctx, &postriderv1.DescribeEventTypesRequest{})
	if err != nil {
		return rules{}, err
	}
	r, chosen := rules{FilterField: filterField}, rc.Form.events()
	for _, entry := range append([]*postriderv1.EventType{{Name: "*", Description: "Every event, future types too."}}, catalogue.GetEventTypes()...) {
		at, found := slices.BinarySearch(chosen, entry.GetName())
		if r.Choices = append(r.Choices, choice{entry.GetName(), entry.GetDescription(), found}); found {
			chosen = slices.Delete(chosen, at, at+1)
		}
	}
	r.Others = strings.Join(chosen, ", ")
	if rc.isDryRun() {
		r.Check = rc.checkRules(filterField)
	}
	return r, nil
}

func (rc *requestContext) checkRules(filterField string) *postriderv1.CheckFilterResponse {
	check, err := rc.filters.CheckFilter(rc.ctx, &postriderv1.CheckFilterRequest{Events: rc.Form.events(), Filter: rc.Form.json(filterField)})
	if mistakes := check.GetErrors(); len(mistakes) > 0 {
		err = fault.Invalid("%s: %s", mistakes[0].GetPath(), mistakes[0].GetMessage())
	}
	if err == nil {
		return check
	}
	refusal := *rc.toFault(err)
	if rest, aboutFilter := strings.CutPrefix(refusal.Detail, "filter"); aboutFilter {
		refusal.Detail = filterField + rest
	}
	rc.Form.refusal = &refusal
	return nil
}
