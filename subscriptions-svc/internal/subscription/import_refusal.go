package subscription

import (
	"fmt"
	"strings"

	"github.com/postrider-dev/postrider/internal/fault"
)

// refusal names every bad item, and gives the reasons of the first ones. It is nil if there is none.
func (b batch) refusal() error {
	const explained = 50
	var (
		code            fault.Code
		reasons, others []string
	)
	for i, a := range b {
		if a.Flaw == nil {
			continue
		}
		flaw, ok := fault.From(a.Flaw)
		if !ok {
			return a.Flaw
		}
		if code == "" {
			code = flaw.Code
		} else if code != flaw.Code {
			code = fault.InvalidRequest
		}
		if len(reasons) < explained {
			reasons = append(reasons, inItem(i, flaw.Detail))
		} else {
			others = append(others, fmt.Sprintf("subscriptions[%d]", i))
		}
	}
	if code == "" {
		return nil
	}
	if len(others) > 0 {
		reasons = append(reasons, "also refused: "+strings.Join(others, ", "))
	}
	return fault.New(code, "%s", strings.Join(reasons, "; "))
}

// inItem puts an item's index before a detail, which starts with a field, a quoted name in brackets, or no path at all.
func inItem(index int, detail string) string {
	if !strings.HasPrefix(detail, "[") && !strings.HasPrefix(detail, ":") {
		detail = "." + detail
	}
	return fmt.Sprintf("subscriptions[%d]%.500s", index, detail)
}
