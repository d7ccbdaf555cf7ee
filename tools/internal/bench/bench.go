// Package bench measures deliveries a second against direct POSTs a second, from
// the same load generator to the same kind of receiver in the same run.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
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
	// Scenarios are names from ScenarioNames; none means all.
	Scenarios []string
	// Progress gets a line for each step, and the services' log.
	Progress io.Writer
}

// Run starts a Postrider with the default settings and measures the baseline, then each scenario.
func Run(ctx context.Context, o Options) (_ Report, err error) {
	chosen, err := choose(o.Scenarios)
	if err != nil {
		return Report{}, err
	}
	if o.Duration <= 0 {
		return Report{}, errors.New("--duration must be positive, such as 10s")
	}
	dir, err := os.MkdirTemp("", "postrider-bench-")
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	fmt.Fprintln(o.Progress, "Starting Postrider with a private Postgres and Redis…")
	child, err := dev.Spawn(ctx, o.Binary, dir, o.Progress)
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, child.Stop()) }()
	return rig{dev: child.Info, duration: o.Duration}.report(ctx, chosen, o.Progress)
}

func (r rig) report(ctx context.Context, chosen []scenario, progress io.Writer) (_ Report, err error) {
	report := Report{Cores: runtime.NumCPU(), Publishers: publishers, EventBytes: eventBytes}
	steps := len(chosen) + 1

	fmt.Fprintf(progress, "[1/%d] %s\n", steps, direct.work)
	if report.Direct, err = r.measureDirect(ctx); err != nil {
		return Report{}, fmt.Errorf("%s: %w", direct.name, err)
	}
	report.Direct.OfDirect = 1

	for i, s := range chosen {
		fmt.Fprintf(progress, "[%d/%d] %s\n", i+2, steps, s.work)
		result, err := r.measure(ctx, s)
		if err != nil {
			return Report{}, fmt.Errorf("%s: %w", s.name, err)
		}
		result.OfDirect = result.PerSecond / report.Direct.PerSecond
		report.Scenarios = append(report.Scenarios, result)
	}
	return report, nil
}
