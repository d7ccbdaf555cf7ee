package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// work is a kind of load.
type work struct {
	name, description string
	// subscriptions all match every event.
	subscriptions int
	// batch is the number of events in a request.
	batch      int
	eventBytes int
	secure     bool
	// target is the least fraction of the baseline that it should reach, or zero.
	target float64
}

var (
	single = work{name: "single", description: "one event per request, one subscription", subscriptions: 1, batch: 1, eventBytes: eventBytes, target: 0.12}
	fanOut = work{name: "fanout", description: "one event per request, ten subscriptions", subscriptions: 10, batch: 1, eventBytes: eventBytes, target: 0.30}
	batch  = work{name: "batch", description: "batches of 100, one subscription", subscriptions: 1, batch: 100, eventBytes: eventBytes, target: 0.25}
	secure = work{name: "https", description: "ten subscriptions over HTTPS", subscriptions: 10, batch: 1, eventBytes: eventBytes, secure: true}
	large  = work{name: "large", description: "100 KiB events, one subscription", subscriptions: 1, batch: 1, eventBytes: 100 << 10}
	// direct is the baseline. It has the load of single, sent straight to the receiver.
	direct = work{name: "direct", description: "POSTs straight to the receiver", subscriptions: 1, batch: 1, eventBytes: eventBytes}
)

func (w work) apart() work {
	w.name, w.description, w.target = "separate-"+w.name, "five processes: "+w.description, 0
	return w
}

// scenario is what is measured on one Postrider: either rates, or other figures.
type scenario struct {
	name    string
	rates   []work
	figures func(*rig, context.Context) ([]Figure, error)
	// separate runs each service as a process of its own.
	separate bool
	// A long scenario runs only when it is named.
	long bool
}

var scenarios = []scenario{
	{name: single.name, rates: []work{single}},
	{name: fanOut.name, rates: []work{fanOut}},
	{name: batch.name, rates: []work{batch}},
	{name: secure.name, rates: []work{secure}},
	{name: large.name, rates: []work{large}},
	{name: "separate", rates: []work{single.apart(), fanOut.apart(), batch.apart()}, separate: true},
	{name: "latency", figures: (*rig).measureLatency},
	{name: "slow", figures: (*rig).measureSlowReceivers},
	{name: "idle", figures: (*rig).measureIdle},
	{name: "stored", figures: (*rig).measureStored, long: true},
	{name: "waiting", figures: (*rig).measureWaiting, long: true},
	{name: "import", figures: (*rig).measureImport, long: true},
	{name: "broadcast", figures: (*rig).measureBroadcast, long: true},
}

func (s scenario) measureInto(ctx context.Context, report *Report, o Options) (err error) {
	r := &rig{Options: o, separate: s.separate}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := r.open(ctx); err != nil {
		return err
	}
	for _, w := range s.rates {
		// Just before each rate, since a machine's speed drifts.
		baseline, err := measureDirect(ctx, o.Duration/2)
		if err != nil {
			return fmt.Errorf("the baseline: %w", err)
		}
		result, err := r.measure(ctx, w)
		if err != nil {
			return err
		}
		result.Direct, result.OfDirect = &baseline, result.PerSecond/baseline.PerSecond
		report.Scenarios = append(report.Scenarios, result)
	}
	if s.figures == nil {
		return nil
	}
	figures, err := s.figures(r, ctx)
	for _, figure := range figures {
		figure.Scenario = s.name
		report.Figures = append(report.Figures, figure)
	}
	return err
}

// scenarioNames lists what Options.Scenarios may hold.
func scenarioNames() []string {
	names := make([]string, len(scenarios))
	for i, s := range scenarios {
		names[i] = s.name
	}
	return names
}

// choose returns the named scenarios in the order given.
func choose(names []string) ([]scenario, error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return s.long }), nil
	}
	if slices.Contains(names, "all") {
		return scenarios, nil
	}
	chosen := make([]scenario, len(names))
	for i, name := range names {
		at := slices.Index(scenarioNames(), name)
		if at < 0 {
			return nil, fmt.Errorf("there is no scenario %q: choose from %s, or all", name, strings.Join(scenarioNames(), ", "))
		}
		chosen[i] = scenarios[at]
	}
	return chosen, nil
}
