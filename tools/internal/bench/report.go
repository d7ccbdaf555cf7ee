package bench

import (
	"fmt"
	"io"
	"text/tabwriter"
)

// Report is what a run measured. A run with a missing delivery or a bad signature has none.
type Report struct {
	Cores      int `json:"cores"`
	Publishers int `json:"publishers"`
	EventBytes int `json:"event_bytes"`
	// Direct is measured only if there are Scenarios to compare with it.
	Direct    Result   `json:"direct,omitzero"`
	Scenarios []Result `json:"scenarios"`
	Figures   []Figure `json:"figures"`
}

// Result is one scenario's figures.
type Result struct {
	Name       string  `json:"name"`
	Work       string  `json:"work"`
	Deliveries int     `json:"deliveries"`
	Seconds    float64 `json:"seconds"`
	PerSecond  float64 `json:"per_second"`
	// OfDirect is PerSecond as a fraction of the baseline's.
	OfDirect float64 `json:"of_direct"`
	// Repeated counts second arrivals, and Verified the signatures checked. Both include the warm-up.
	Repeated int `json:"repeated"`
	Verified int `json:"verified"`
	CPU      CPU `json:"cpu_seconds"`
}

// WriteTable prints the report for people.
func (r Report) WriteTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d-byte events, %d cores shared by everything\n", r.EventBytes, r.Cores)
	if len(r.Scenarios) > 0 {
		fmt.Fprintln(table)
		r.writeRates(table)
	}
	if len(r.Figures) > 0 {
		fmt.Fprintln(table)
		writeFigures(table, r.Figures)
	}
	return table.Flush()
}

func (r Report) writeRates(table io.Writer) {
	fmt.Fprintln(table, "WORK\tDELIVERIES/S\tOF DIRECT\tSERVICES\tPOSTGRES\tREDIS\tLOAD")
	var verified, repeated int
	for _, row := range append([]Result{r.Direct}, r.Scenarios...) {
		micros := 1e6 / float64(row.Deliveries)
		fmt.Fprintf(table, "%s\t%12.0f\t%8.1f%%\t%8.0f\t%8.0f\t%5.0f\t%4.0f\n", row.Work, row.PerSecond, 100*row.OfDirect,
			row.CPU.Services*micros, row.CPU.Postgres*micros, row.CPU.Redis*micros, row.CPU.Load*micros)
		verified, repeated = verified+row.Verified, repeated+row.Repeated
	}
	fmt.Fprintf(table, "\nThe last four columns are µs of CPU per delivery; LOAD is the %d publishers and the receiver.\n", r.Publishers)
	fmt.Fprintf(table, "Every delivery arrived, %d of them twice. All %d sampled signatures verified.\n", repeated, verified)
}
