// Package bench measures deliveries a second against direct POSTs a second, from
// the same load generator to the same kind of receiver in the same run. It also
// times what has no such baseline: a large import, a restart and a broadcast.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/postrider-dev/postrider/tools/internal/dev"
)

const (
	publishers = 64
	// eventBytes is the size of each event's data.
	eventBytes = 1024
)

// Options describe a run.
type Options struct {
	// Binary is the postrider command. Its dev runs as a child process, so that
	// the services' CPU time can be told from the load's.
	Binary string
	// Duration is how long each scenario publishes.
	Duration time.Duration
	// Scenarios are names from ScenarioNames; none means all that measure a rate.
	Scenarios []string
	// Subscriptions is the size of "import", and Audience that of "broadcast".
	// Each spreads its subscriptions over Workspaces.
	Subscriptions, Audience, Workspaces int
	// Progress gets a line for each step, and the services' log.
	Progress io.Writer
}

func (o Options) check() error {
	switch {
	case o.Duration <= 0:
		return errors.New("--duration must be positive, such as 10s")
	case o.Subscriptions < 1:
		return errors.New("--subscriptions must be at least 1")
	case o.Audience < 1:
		return errors.New("--audience must be at least 1")
	case o.Workspaces < 1:
		return errors.New("--workspaces must be at least 1")
	default:
		return nil
	}
}

// Run starts a Postrider with the default settings and measures the baseline, then each scenario.
func Run(ctx context.Context, o Options) (_ Report, err error) {
	chosen, err := choose(o.Scenarios)
	if err != nil {
		return Report{}, err
	}
	if err := o.check(); err != nil {
		return Report{}, err
	}
	r := &rig{Options: o}
	if r.dir, err = os.MkdirTemp("", "postrider-bench-"); err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.dir)) }()

	fmt.Fprintln(o.Progress, "Starting Postrider with a private Postgres and Redis…")
	if err := r.start(ctx); err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, r.dev.Stop()) }()
	return r.report(ctx, chosen)
}

// rig is the Postrider under measurement.
type rig struct {
	Options
	dir string
	dev *dev.Child
}

// start runs Postrider on the rig's data. Its address is new each time.
func (r *rig) start(ctx context.Context) error {
	child, err := dev.Spawn(ctx, r.Binary, r.dir, r.Progress)
	if err != nil {
		return err
	}
	r.dev = child
	return nil
}

func (r *rig) report(ctx context.Context, chosen []scenario) (Report, error) {
	report := Report{Cores: runtime.NumCPU(), Publishers: publishers, EventBytes: eventBytes, Scenarios: []Result{}, Figures: []Figure{}}
	if slices.ContainsFunc(chosen, scenario.isRate) {
		chosen = append([]scenario{direct}, chosen...)
	}
	for i, s := range chosen {
		fmt.Fprintf(r.Progress, "[%d/%d] %s\n", i+1, len(chosen), s.work)
		if err := r.measureInto(ctx, &report, s); err != nil {
			return Report{}, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return report, nil
}

func (r *rig) measureInto(ctx context.Context, report *Report, s scenario) (err error) {
	switch {
	case s.name == direct.name:
		report.Direct, err = r.measureDirect(ctx)
		report.Direct.OfDirect = 1
		return err
	case s.isRate():
		result, err := r.measure(ctx, s)
		result.OfDirect = result.PerSecond / report.Direct.PerSecond
		report.Scenarios = append(report.Scenarios, result)
		return err
	default:
		figures, err := s.figures(r, ctx)
		for _, figure := range figures {
			figure.Scenario = s.name
			report.Figures = append(report.Figures, figure)
		}
		return err
	}
}
