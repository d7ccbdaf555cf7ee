package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// workload describes what is published, and to how many subscriptions.
type workload struct {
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
	single = workload{name: "single", description: "one event per request, one subscription", subscriptions: 1, batch: 1, eventBytes: eventBytes, target: 0.12}
	fanOut = workload{name: "fanout", description: "one event per request, ten subscriptions", subscriptions: 10, batch: 1, eventBytes: eventBytes, target: 0.30}
	batch  = workload{name: "batch", description: "batches of 100, one subscription", subscriptions: 1, batch: 100, eventBytes: eventBytes, target: 0.25}
	secure = workload{name: "https", description: "ten subscriptions over HTTPS", subscriptions: 10, batch: 1, eventBytes: eventBytes, secure: true}
	large  = workload{name: "large", description: "100 KiB events, one subscription", subscriptions: 1, batch: 1, eventBytes: 100 << 10}
	// direct is the baseline. It has the load of single, sent straight to the receiver.
	direct = workload{name: "direct", description: "POSTs straight to the receiver", subscriptions: 1, batch: 1, eventBytes: eventBytes}
)

func (w workload) separate() workload {
	w.name, w.description, w.target = "separate-"+w.name, "five processes: "+w.description, 0
	return w
}

// scenario is what is measured on one Postrider: either rates, or other figures.
type scenario struct {
	name    string
	rates   []workload
	figures func(*harness, context.Context) ([]Figure, error)
	// separate runs each service as a process of its own.
	separate bool
	// A long scenario runs only when it is named.
	long bool
}

var scenarios = []scenario{
	{name: single.name, rates: []workload{single}},
	{name: fanOut.name, rates: []workload{fanOut}},
	{name: batch.name, rates: []workload{batch}},
	{name: secure.name, rates: []workload{secure}},
	{name: large.name, rates: []workload{large}},
	{name: "separate", rates: []workload{single.separate(), fanOut.separate(), batch.separate()}, separate: true},
	{name: "latency", figures: (*harness).measureLatency},
	{name: "slow", figures: (*harness).measureSlowReceivers},
	{name: "idle", figures: (*harness).measureIdle},
	{name: "stored", figures: (*harness).measureStored, long: true},
	{name: "waiting", figures: (*harness).measureWaiting, long: true},
	{name: "import", figures: (*harness).measureImport, long: true},
	{name: "broadcast", figures: (*harness).measureBroadcast, long: true},
}

func (s scenario) measureInto(ctx context.Context, report *Report, o Options) (err error) {
	h := &harness{Options: o, separate: s.separate}
	defer func() { err = errors.Join(err, h.close()) }()
	if err := h.open(ctx); err != nil {
		return err
	}
	for _, w := range s.rates {
		// Just before each rate, since a machine's speed drifts.
		baseline, err := measureDirect(ctx, o.Duration/2)
		if err != nil {
			return fmt.Errorf("the baseline: %w", err)
		}
		result, err := h.measure(ctx, w)
		if err != nil {
			return err
		}
		result.Direct, result.OfDirect = &baseline, result.PerSecond/baseline.PerSecond
		report.Scenarios = append(report.Scenarios, result)
	}
	if s.figures == nil {
		return nil
	}
	figures, err := s.figures(h, ctx)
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

// selectScenarios returns the named scenarios in the order given.
func selectScenarios(names []string) ([]scenario, error) {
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
