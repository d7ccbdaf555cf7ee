package main

import (
	"encoding/json"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postrider-dev/postrider/tools/internal/bench"
)

func benchCommand() *cobra.Command {
	var (
		options bench.Options
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure deliveries a second beside direct POSTs a second",
		Long: `Start a throwaway Postrider with the default settings and publish to it over
the JSON routes. A delivery counts when the receiver has it, and the clock runs
until the last one arrives. The run fails if one is missing or a sampled
signature is wrong.

Postgres keeps its data under TMPDIR. Point that at a real disk: in memory,
commits cost too little.`,
		Example: `  postrider bench
  postrider bench --scenarios single,batch --duration 30s --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Binary, err = os.Executable(); err != nil {
				return err
			}
			options.Progress = cmd.ErrOrStderr()
			report, err := bench.Run(cmd.Context(), options)
			if err != nil {
				return err
			}
			if !asJSON {
				return report.WriteTable(cmd.OutOrStdout())
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(report)
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&options.Duration, "duration", 10*time.Second, "how long each scenario publishes")
	flags.StringSliceVar(&options.Scenarios, "scenarios", nil, "run only these `NAMES`: "+strings.Join(bench.ScenarioNames(), ", "))
	flags.BoolVar(&asJSON, "json", false, "print JSON in place of the table")
	return cmd
}
