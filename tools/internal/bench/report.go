package bench

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

// Report is what a run measured. A run with a missing delivery or a bad signature has none,
// unless that was in a row of "neighbours".
type Report struct {
	Cores      int       `json:"cores"`
	Publishers int       `json:"publishers"`
	EventBytes int       `json:"event_bytes"`
	Scenarios  []Result  `json:"scenarios"`
	Figures    []Figure  `json:"figures"`
	Failures   []Failure `json:"failures,omitzero"`
}

// Failure is a row of "neighbours" that could not be finished, or whose neighbour's work was not all done.
type Failure struct {
	Scenario string `json:"scenario"`
	Error    string `json:"error"`
}

// Result is one scenario's figures.
type Result struct {
	Name       string  `json:"name"`
	Work       string  `json:"work"`
	Deliveries int     `json:"deliveries"`
	Seconds    float64 `json:"seconds"`
	PerSecond  float64 `json:"per_second"`
	// Direct is the baseline, plain POSTs of 1 KiB, and OfDirect is PerSecond as a fraction of that rate.
	Direct   *Result `json:"direct,omitzero"`
	OfDirect float64 `json:"of_direct,omitzero"`
	// Target is the least that OfDirect should be, if there is one.
	Target float64 `json:"target,omitzero"`
	// TargetPerSecond is the least that PerSecond should be, if there is one.
	TargetPerSecond float64 `json:"target_per_second,omitzero"`
	// OfHTTP is a broker's or the relay's rate as a fraction of that of "batch" in the same run, and TargetOfHTTP the least that it should be.
	OfHTTP       float64 `json:"of_http,omitzero"`
	TargetOfHTTP float64 `json:"target_of_http,omitzero"`
	// Repeated counts second arrivals, and Verified the signatures checked. Both include the warm-up.
	Repeated  int   `json:"repeated"`
	Verified  int   `json:"verified"`
	Processes Usage `json:"processes"`
}

func (r Result) verdict() string {
	if r.TargetOfHTTP > 0 {
		return fmt.Sprintf("%.1f%% of batch, %s", 100*r.OfHTTP, inPercent("", r.OfHTTP).atLeast(100*r.TargetOfHTTP).verdict())
	}
	if r.TargetPerSecond > 0 {
		return Figure{Value: r.PerSecond, Unit: "a second"}.atLeast(r.TargetPerSecond).verdict()
	}
	return inPercent("", r.OfDirect).atLeast(100 * r.Target).verdict()
}

// rateOf returns the rate of a row that has been measured.
func (r Report) rateOf(name string) float64 {
	return r.Scenarios[slices.IndexFunc(r.Scenarios, func(row Result) bool { return row.Name == name })].PerSecond
}

// WriteTable prints the report for people.
func (r Report) WriteTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d-byte events, %d cores shared by everything\n", r.EventBytes, r.Cores)
	if len(r.Scenarios) > 0 {
		fmt.Fprintln(table)
		r.writeRates(table)
		fmt.Fprintln(table)
		r.writeUsage(table)
	}
	if len(r.Figures) > 0 {
		fmt.Fprintln(table)
		writeFigures(table, r.Figures)
	}
	for _, failure := range r.Failures {
		fmt.Fprintf(table, "\n%s failed: %s\n", failure.Scenario, failure.Error)
	}
	return table.Flush()
}

func (r Report) writeRates(table io.Writer) {
	fmt.Fprintln(table, "WORK\tDELIVERIES/S\tDIRECT POSTS/S\tOF DIRECT\tTARGET")
	var verified, repeated int
	for _, row := range r.Scenarios {
		fmt.Fprintf(table, "%s\t%12.0f\t%14.0f\t%8.1f%%\t%s\n",
			row.Work, row.PerSecond, row.Direct.PerSecond, 100*row.OfDirect, row.verdict())
		verified, repeated = verified+row.Verified, repeated+row.Repeated
	}
	fmt.Fprintf(table, "\nEvery delivery arrived, %d of them twice. All %d sampled signatures verified.\n", repeated, verified)
}

func (r Report) writeUsage(table io.Writer) {
	fmt.Fprintln(table, "WORK\tPROCESS\tCPU µS A DELIVERY\tPEAK MB")
	for _, row := range append([]Result{*r.Scenarios[0].Direct}, r.Scenarios...) {
		label := row.Name
		for _, name := range slices.Sorted(maps.Keys(row.Processes)) {
			used := row.Processes[name]
			fmt.Fprintf(table, "%s\t%s\t%17.0f\t%7.0f\n", label, name, 1e6*used.CPUSeconds/float64(row.Deliveries), used.PeakMB)
			label = ""
		}
	}
	fmt.Fprintf(table, "\n%q holds the services, unless they are separate. %q is the %d publishers, the receiver, any consumers or forwarders, and kfake.\n", devProcess, loadProcess, r.Publishers)
}

// Figure is a measurement that has no baseline of direct POSTs.
type Figure struct {
	Scenario string  `json:"scenario"`
	Name     string  `json:"name"`
	Value    float64 `json:"figure"`
	Unit     string  `json:"unit"`
	// The target at the default sizes, if there is one.
	AtMost  *float64 `json:"at_most,omitzero"`
	AtLeast float64  `json:"at_least,omitzero"`
	// Failed marks a figure of a row that failed, which therefore meets no target.
	Failed bool `json:"failed,omitzero"`
}

func inSeconds(name string, d time.Duration) Figure {
	return Figure{Name: name, Value: d.Seconds(), Unit: "s"}
}

func inMilliseconds(name string, d time.Duration) Figure {
	return Figure{Name: name, Value: 1e3 * d.Seconds(), Unit: "ms"}
}

func inMegabytes(name string, megabytes float64) Figure {
	return Figure{Name: name, Value: megabytes, Unit: "MB"}
}

func inKilobytes(name string, bytes float64) Figure {
	return Figure{Name: name, Value: bytes / 1e3, Unit: "KB"}
}

func inPercent(name string, fraction float64) Figure {
	return Figure{Name: name, Value: 100 * fraction, Unit: "%"}
}

const countUnit = "in all"

func counted(name string, count int) Figure {
	return Figure{Name: name, Value: float64(count), Unit: countUnit}
}

func (f Figure) atMost(target float64) Figure {
	f.AtMost = &target
	return f
}

func (f Figure) atLeast(target float64) Figure {
	f.AtLeast = target
	return f
}

// verdict states the target, and whether it was missed.
func (f Figure) verdict() string {
	bound := func(words string, target float64) string {
		return fmt.Sprintf("%s %g %s", words, math.Round(10*target)/10, f.Unit)
	}
	var text string
	var missed bool
	switch {
	case f.AtLeast != 0:
		text, missed = bound("at least", f.AtLeast), f.Value < f.AtLeast
	case f.AtMost == nil:
		return ""
	case *f.AtMost == 0:
		text, missed = "none", f.Value > 0
	default:
		text, missed = bound("at most", *f.AtMost), f.Value > *f.AtMost
	}
	if missed {
		return text + ": missed"
	}
	if f.Failed {
		return text + ": the row failed"
	}
	return text
}

// percentile takes the nearest rank. There must be at least one sample.
func percentile(samples []time.Duration, p float64) time.Duration {
	rank := int(math.Ceil(p * float64(len(samples)) / 100))
	return slices.Sorted(slices.Values(samples))[rank-1]
}

func writeFigures(table io.Writer, figures []Figure) {
	fmt.Fprintln(table, "SCENARIO\tMEASURE\t  FIGURE\tTARGET")
	for _, f := range figures {
		decimals := 1
		if f.Unit == countUnit {
			decimals = 0
		} else if f.Value < 10 {
			decimals = 2
		}
		fmt.Fprintf(table, "%s\t%s\t%8.*f %s\t%s\n", f.Scenario, f.Name, decimals, f.Value, f.Unit, f.verdict())
	}
}
