package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// scenario is one kind of work, measured in workspaces of its own.
type scenario struct {
	name string
	work string
	// subscriptions all match every event.
	subscriptions int
	// batch is the number of events in a request.
	batch int
	// figures measures a scenario that is not a rate, in place of the two fields above.
	// Such a scenario takes long, so it runs only when it is named.
	figures func(*rig, context.Context) ([]Figure, error)
}

func (s scenario) isRate() bool { return s.figures == nil }

var scenarios = []scenario{
	{name: "single", work: "one event per request, one subscription", subscriptions: 1, batch: 1},
	{name: "fanout", work: "one event per request, ten subscriptions", subscriptions: 10, batch: 1},
	{name: "batch", work: "batches of 100, one subscription", subscriptions: 1, batch: 100},
	{name: "import", work: "import filtered subscriptions, then restart", figures: (*rig).measureImport},
	{name: "broadcast", work: "one event to many subscriptions, beside single events", figures: (*rig).measureBroadcast},
}

// direct is the baseline. It has the load of "single", sent straight to the receiver.
var direct = scenario{name: "direct", work: "POSTs straight to the receiver", subscriptions: 1, batch: 1}

// ScenarioNames lists what Options.Scenarios may hold.
func ScenarioNames() []string {
	names := make([]string, len(scenarios))
	for i, s := range scenarios {
		names[i] = s.name
	}
	return names
}

// choose returns the named scenarios in the order given, or the rates for no names.
func choose(names []string) ([]scenario, error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !s.isRate() }), nil
	}
	chosen := make([]scenario, len(names))
	for i, name := range names {
		at := slices.Index(ScenarioNames(), name)
		if at < 0 {
			return nil, fmt.Errorf("there is no scenario %q: choose from %s", name, strings.Join(ScenarioNames(), ", "))
		}
		if slices.Contains(names[:i], name) && !scenarios[at].isRate() {
			return nil, fmt.Errorf("name %s only once: its subscriptions would still be there the second time", name)
		}
		chosen[i] = scenarios[at]
	}
	return chosen, nil
}
