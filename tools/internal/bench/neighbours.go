package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const (
	neighboursGroup = "neighbours"
	maxBystanderMS  = 100
	// rowTimeout, with a few times the duration, ends a row that Postrider would hold back for ever.
	rowTimeout = 5 * time.Minute
)

// neighbour is a row of "neighbours": one way in which a workspace, within every limit, might slow another.
type neighbour struct {
	name  string
	setUp func(*harness, context.Context) (disturbance, error)
}

var neighbours = []neighbour{
	{"filters", (*harness).unindexedFilters},
	{"saves", (*harness).largeFilterSaves},
	{"wildcard", (*harness).wildcardSubscriptions},
	{"checks", (*harness).filterChecks},
	{"lists", (*harness).largeLists},
	{"recovery", (*harness).largeRecovery},
	{"uploads", (*harness).stalledUploads},
	{"publishing", (*harness).bulkPublishing},
	{"broadcast", (*harness).largeBroadcast},
	{"snapshot", (*harness).largeSnapshot},
	{"backfill", (*harness).backfills},
	{"cancel", (*harness).cancellations},
	{"wide", (*harness).wideFanOut},
	{"unread", (*harness).unreadAnswers},
	{"overrun", (*harness).backlogOverrun},
	{"erasure", (*harness).largeErasure},
}

// disturbance is a neighbour's work, in rounds. Only run is required.
type disturbance struct {
	// The bystander is timed during run alone, so that the quieter steps around it cannot dilute the p99.
	// Either run or verify fails unless the round's work was really done.
	prepare, run, verify func(context.Context) error
	// figures describes the work after the last round.
	figures func() []Figure
	// timesBroadcasts has the bystander's events published as broadcasts.
	timesBroadcasts bool
}

func neighbourScenarios() []scenario {
	rows := make([]scenario, len(neighbours))
	for i, n := range neighbours {
		rows[i] = scenario{name: neighboursGroup + "/" + n.name, group: neighboursGroup, figures: n.measure, long: true}
	}
	return rows
}

// measure repeats the disturbance until the bystander has been timed for the duration.
// With an error, it still returns what was measured of the bystander.
func (n neighbour) measure(h *harness, ctx context.Context) ([]Figure, error) { //nolint:revive // the signature of scenario.figures
	ctx, cancel := context.WithTimeout(ctx, rowTimeout+3*h.Duration)
	defer cancel()
	d, err := n.setUp(h, ctx)
	if err != nil {
		return nil, fmt.Errorf("set up: %w", err)
	}
	bystander, err := h.startPacedLoad(ctx, d.timesBroadcasts)
	if err != nil {
		return nil, err
	}

	var timed timings
	var disturbed time.Duration
	rounds := 0
	for ; disturbed < h.Duration && err == nil; rounds++ {
		var lasted time.Duration
		lasted, err = d.round(ctx, bystander, &timed)
		disturbed += lasted
	}
	fmt.Fprintf(h.Progress, "  timed %d events over %.1fs; rounds: %d\n", len(timed.latencies), disturbed.Seconds(), rounds)
	if refusal := timed.refusal(); refusal != nil {
		fmt.Fprintln(h.Progress, " ", refusal)
	}
	figures := bystanderFigures(timed)
	if err == nil && d.figures != nil {
		figures = append(figures, d.figures()...)
	}
	return figures, err
}

// round returns how long run took.
func (d disturbance) round(ctx context.Context, bystander *pacedLoad, timed *timings) (lasted time.Duration, err error) {
	if d.prepare != nil {
		if err := d.prepare(ctx); err != nil {
			return 0, fmt.Errorf("prepare: %w", err)
		}
	}
	// The neighbour's failure is kept apart, so that the bystander's events under way are still timed.
	var failure error
	err = bystander.during(ctx, func(ctx context.Context) error {
		started := time.Now()
		failure = d.run(ctx)
		lasted = time.Since(started)
		return nil
	}, timed)
	if err = cmp.Or(failure, err); err == nil && d.verify != nil {
		err = d.verify(ctx)
	}
	return lasted, err
}

func bystanderFigures(timed timings) []Figure {
	offered := len(timed.latencies) + len(timed.refusals)
	if offered == 0 {
		return nil
	}
	refused := counted(fmt.Sprintf("the bystander's requests refused, of %d", offered), len(timed.refusals)).atMost(0)
	if len(timed.latencies) == 0 {
		return []Figure{refused}
	}
	name := "the bystander's publish to receipt, p99"
	if len(timed.refusals) > 0 {
		name += " of those accepted"
	}
	return []Figure{inMilliseconds(name, percentile(timed.latencies, 99)).atMost(maxBystanderMS), refused}
}

// neighbourWorkload has events of the usual size.
func neighbourWorkload(subscriptions, batch int) workload {
	return workload{name: "neighbour", subscriptions: subscriptions, batch: batch, eventBytes: eventBytes}
}
