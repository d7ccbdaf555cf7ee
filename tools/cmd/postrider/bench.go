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

Two long scenarios run only when they are named. "import" imports filtered
subscriptions and then times a restart. "broadcast" sends one event to many
subscriptions while another workspace publishes 100 single events a second.

Postgres keeps its data under TMPDIR. Point that at a real disk: in memory,
commits cost too little.`,
		Example: `  postrider bench
  postrider bench --scenarios single,batch --duration 30s --json
  postrider bench --scenarios import --subscriptions 100000`,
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
	flags.IntVar(&options.Subscriptions, "subscriptions", 1_000_000, "how many subscriptions the import scenario imports")
	flags.IntVar(&options.Audience, "audience", 100_000, "how many subscriptions the broadcast scenario reaches")
	flags.IntVar(&options.Workspaces, "workspaces", 1000, "how many workspaces own the subscriptions in each of those two")
	flags.BoolVar(&asJSON, "json", false, "print JSON in place of the table")
	return cmd
}
