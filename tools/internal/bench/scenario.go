package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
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
	// profile is that of the workspace, or nil for the standard one.
	profile *string
	// target is the least fraction of the baseline that it should reach, or zero.
	target float64
	// targetPerSecond is the least rate that it should reach, or zero.
	targetPerSecond float64
	// targetOfBatch is the least fraction of batch's rate in the same run that it should reach, or zero.
	targetOfBatch float64
	// subjects, unless zero, is the number of subjects that the events take in turn. The subscriptions keep each one's order.
	subjects int
	// pulled subscriptions have a pull destination.
	pulled bool
	// relayed events are inserted into a table, from which a relay publishes them.
	relayed bool
	// broker, if set, starts what the subscriptions deliver to in place of a receiver.
	broker func(*harness, context.Context) (*broker, error)
}

var (
	single = workload{name: "single", description: "one event per request, one subscription", subscriptions: 1, batch: 1, eventBytes: eventBytes, target: 0.12}
	fanOut = workload{name: "fanout", description: "one event per request, ten subscriptions", subscriptions: 10, batch: 1, eventBytes: eventBytes, target: 0.35}
	batch  = workload{name: "batch", description: "batches of 100, one subscription", subscriptions: 1, batch: 100, eventBytes: eventBytes, target: 0.30}
	secure = workload{name: "https", description: "ten subscriptions over HTTPS", subscriptions: 10, batch: 1, eventBytes: eventBytes, secure: true}
	large  = workload{name: "large", description: "100 KiB events, one subscription", subscriptions: 1, batch: 1, eventBytes: 100 << 10}
	// A batch has two events of each subject, so that both the order within one and that between them are checked.
	ordered = workload{
		name: "ordered", description: "batches of 200, in order for each of 100 subjects", subscriptions: 1, batch: 200, eventBytes: eventBytes,
		subjects: 100, targetPerSecond: 1000,
	}
	pulled  = workload{name: "pull", description: "batches of 100, pulled by four consumers", subscriptions: 1, batch: 100, eventBytes: eventBytes, pulled: true}
	relayed = workload{
		name: "relay", description: "INSERTs of 100, through the relay", subscriptions: 1, batch: 100, eventBytes: eventBytes, relayed: true, targetOfBatch: 0.8,
	}
	// direct is the baseline. It has the load of single, sent straight to the receiver.
	direct = workload{name: "direct", description: "POSTs straight to the receiver", subscriptions: 1, batch: 1, eventBytes: eventBytes}
)

// brokerTarget is the least fraction of batch's rate that the same load should reach with a broker.
const brokerTarget = 0.5

// brokerScenario is batch with another destination, whose type is its name.
func brokerScenario(name, system string, start func(*harness, context.Context) (*broker, error)) scenario {
	w := batch
	w.name, w.description, w.target, w.targetOfBatch, w.broker = name, "batches of 100, to "+system, 0, brokerTarget, start
	return scenario{name: name, rates: []workload{w}, long: true}
}

func (s scenario) needsBatch() bool { return len(s.rates) > 0 && s.rates[0].targetOfBatch > 0 }

func (w workload) separate() workload {
	w.name, w.description, w.target = "separate-"+w.name, "five processes: "+w.description, 0
	return w
}

// distantRoundTrip is typical of a managed Postgres or Redis in another zone.
const distantRoundTrip = 2 * time.Millisecond

func (w workload) distant(target float64) workload {
	w.name, w.description, w.target = "distant-"+w.name, fmt.Sprintf("stores %s away: %s", distantRoundTrip, w.description), target
	return w
}

// scenario is what is measured on one Postrider: rates, other figures, or both.
type scenario struct {
	name     string
	rates    []workload
	figures  func(*harness, context.Context) ([]Figure, error)
	topology topology
	// A long scenario runs only when it is named.
	long bool
	// group is set for the rows of a larger scenario. When one fails, that is reported and the run goes on.
	group string
}

var scenarios = append([]scenario{
	{name: single.name, rates: []workload{single}},
	{name: fanOut.name, rates: []workload{fanOut}},
	{name: batch.name, rates: []workload{batch}},
	{name: relayed.name, rates: []workload{relayed}, figures: (*harness).measureRelayLatency},
	{name: secure.name, rates: []workload{secure}},
	{name: large.name, rates: []workload{large}},
	{name: ordered.name, rates: []workload{ordered}},
	{name: pulled.name, rates: []workload{pulled}},
	{name: "separate", rates: []workload{single.separate(), fanOut.separate(), batch.separate()}, topology: topology{separate: true}},
	{
		name: "distant", rates: []workload{single.distant(0.08), fanOut.distant(0.28)}, figures: (*harness).measureDistantLatency,
		topology: topology{forwarded: true, storeDelay: distantRoundTrip},
	},
	{name: "latency", figures: (*harness).measureLatency},
	{name: "slow", figures: (*harness).measureSlowReceivers},
	{name: "idle", figures: (*harness).measureIdle},
	brokerScenario("kafka", "Kafka (kfake)", (*harness).startKafka),
	brokerScenario("rabbitmq", "RabbitMQ", (*harness).startRabbitMQ),
	{name: "bytes", figures: (*harness).measureBytes, long: true},
	{name: "lone", figures: (*harness).measureLone, topology: topology{forwarded: true}, long: true},
	{name: "stored", figures: (*harness).measureStored, long: true},
	{name: "search", figures: (*harness).measureSearch, long: true},
	{name: "waiting", figures: (*harness).measureWaiting, long: true},
	{name: "import", figures: (*harness).measureImport, long: true},
	{name: "broadcast", figures: (*harness).measureBroadcast, long: true},
}, neighbourScenarios()...)

func (s scenario) measureInto(ctx context.Context, report *Report, o Options) (err error) {
	h := &harness{Options: o, topology: s.topology}
	defer func() { err = errors.Join(err, h.close()) }()
	if err := h.open(ctx); err != nil {
		return err
	}
	// Figures come first, since the rates leave background work that would disturb them.
	if s.figures != nil {
		figures, err := s.figures(h, ctx)
		for _, figure := range figures {
			figure.Scenario, figure.Failed = s.name, err != nil
			report.Figures = append(report.Figures, figure)
		}
		if err != nil {
			return err
		}
	}
	for _, w := range s.rates {
		// Just before each rate, since a machine's speed drifts.
		baseline, err := measureDirect(ctx, o.Duration/2)
		if err != nil {
			return fmt.Errorf("the baseline: %w", err)
		}
		result, err := h.measure(ctx, w)
		if errors.Is(err, errOlderBuild) {
			fmt.Fprintln(o.Progress, "  left out:", err)
			continue
		} else if err != nil {
			return err
		}
		result.Direct, result.OfDirect = &baseline, result.PerSecond/baseline.PerSecond
		if w.targetOfBatch > 0 {
			result.OfHTTP, result.TargetOfHTTP = result.PerSecond/report.rateOf(batch.name), w.targetOfBatch
		}
		report.Scenarios = append(report.Scenarios, result)
	}
	return nil
}

// scenarioNames lists what Options.Scenarios may hold.
func scenarioNames() []string {
	var names []string
	for _, s := range scenarios {
		if s.group != "" && !slices.Contains(names, s.group) {
			names = append(names, s.group)
		}
		names = append(names, s.name)
	}
	return names
}

// selectScenarios returns the named scenarios in the order given, and any that they need.
func selectScenarios(names []string) ([]scenario, error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return s.long }), nil
	}
	if slices.Contains(names, "all") {
		return scenarios, nil
	}
	var chosen []scenario
	for _, name := range names {
		named := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return name != s.name && name != cmp.Or(s.group, s.name) })
		if len(named) == 0 {
			return nil, fmt.Errorf("there is no scenario %q: choose from %s, or all", name, strings.Join(scenarioNames(), ", "))
		}
		chosen = append(chosen, named...)
	}
	return withBatchFirst(chosen), nil
}

// withBatchFirst adds or moves the scenario that a broker's or the relay's rate is compared with.
func withBatchFirst(chosen []scenario) []scenario {
	isBatch := func(s scenario) bool { return s.name == batch.name }
	first := slices.IndexFunc(chosen, scenario.needsBatch)
	if first < 0 || slices.ContainsFunc(chosen[:first], isBatch) {
		return chosen
	}
	return slices.Insert(slices.DeleteFunc(chosen, isBatch), first, scenarios[slices.IndexFunc(scenarios, isBatch)])
}
