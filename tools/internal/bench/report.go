package bench

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
)

// Report is what a run measured. A run with a missing delivery or a bad signature has none.
type Report struct {
	Cores      int      `json:"cores"`
	Publishers int      `json:"publishers"`
	EventBytes int      `json:"event_bytes"`
	Scenarios  []Result `json:"scenarios"`
	Figures    []Figure `json:"figures"`
}

// Result is one scenario's figures.
type Result struct {
	Name       string  `json:"name"`
	Work       string  `json:"work"`
	Deliveries int     `json:"deliveries"`
	Seconds    float64 `json:"seconds"`
	PerSecond  float64 `json:"per_second"`
	// Direct is the baseline, plain POSTs of 1 KiB, and OfDirect is PerSecond as a fraction of its.
	Direct   *Result `json:"direct,omitzero"`
	OfDirect float64 `json:"of_direct,omitzero"`
	// Target is the least that OfDirect should be, if there is one.
	Target float64 `json:"target,omitzero"`
	// Repeated counts second arrivals, and Verified the signatures checked. Both include the warm-up.
	Repeated  int   `json:"repeated"`
	Verified  int   `json:"verified"`
	Processes Usage `json:"processes"`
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
	return table.Flush()
}

func (r Report) writeRates(table io.Writer) {
	fmt.Fprintln(table, "WORK\tDELIVERIES/S\tDIRECT POSTS/S\tOF DIRECT\tTARGET")
	var verified, repeated int
	for _, row := range r.Scenarios {
		fmt.Fprintf(table, "%s\t%12.0f\t%14.0f\t%8.1f%%\t%s\n",
			row.Work, row.PerSecond, row.Direct.PerSecond, 100*row.OfDirect, inPercent("", row.OfDirect).atLeast(100*row.Target).verdict())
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
	fmt.Fprintf(table, "\n%q holds the services, unless they are separate. %q is the %d publishers and the receiver.\n", devProcess, loadProcess, r.Publishers)
}
