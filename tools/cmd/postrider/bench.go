package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"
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

  single, fanout, batch  deliveries a second for three kinds of publishing
  relay                  batch's load as rows of a table, and a lone row's latency
  https, large           the same with HTTPS receivers, and with 100 KiB events
  ordered                100 subjects, each in order; an inversion fails the run
  pull                   deliveries that consumers pull and acknowledge
  separate               the first three with each service in its own process
  distant                five processes, with Postgres and Redis 2 ms away
  latency                publish to receipt, alone and beside bad neighbours
  slow                   many receivers that each take 200 ms
  idle                   CPU time with nothing to do

These run only when named or with --scenarios all. Each is compared with batch,
which runs first:

  kafka                  batch's load, to an in-memory broker (franz-go's kfake)
  rabbitmq               the same to a durable queue; needs RabbitMQ installed

These take minutes, and run only when named or with --scenarios all:

  bytes                  Postgres's disk and WAL for one delivered event
  lone                   round trips and commits for one event on its own
  stored                 a long run, then rates and reads with a long history
  search                 time to search the data of 100,000 events
  waiting                rate and memory beside a dead receiver's backlog
  import                 importing filtered subscriptions, then a restart
  broadcast              one event to many subscriptions, beside single events
  neighbours             a bystander's latency beside one demanding workspace

Each row of neighbours has a Postrider of its own. One that fails is reported, and
the rest still run. Name one as neighbours/ROW: filters, saves, wildcard, checks,
lists, recovery, uploads, publishing, broadcast, snapshot, backfill, cancel, wide,
unread, overrun or erasure.

Postgres keeps its data under TMPDIR. Point that at a real disk: in memory,
commits cost too little.`,
		Example: `  postrider bench
  postrider bench --scenarios single,batch --duration 30s --json
  postrider bench --scenarios relay
  postrider bench --scenarios kafka,rabbitmq
  postrider bench --scenarios import --subscriptions 100000
  postrider bench --scenarios neighbours/filters
  postrider bench --scenarios bytes,lone --binary ./postrider-previous`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Binary == "" {
				if options.Binary, err = os.Executable(); err != nil {
					return err
				}
			}
			options.Progress = cmd.ErrOrStderr()
			report, err := bench.Run(cmd.Context(), options)
			if err != nil {
				return err
			}
			if asJSON {
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				err = encoder.Encode(report)
			} else {
				err = report.WriteTable(cmd.OutOrStdout())
			}
			if err == nil && len(report.Failures) > 0 {
				return fmt.Errorf("%s failed", english.Plural(len(report.Failures), "row", ""))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&options.Duration, "duration", 10*time.Second, "how long each measurement lasts")
	flags.StringSliceVar(&options.Scenarios, "scenarios", nil, "run only these `NAMES`, or all")
	flags.StringVar(&options.Binary, "binary", "", "measure the postrider command at `PATH` in place of this one")
	sizes := bench.DefaultSizes()
	flags.IntVar(&options.Subscriptions, "subscriptions", sizes.Subscriptions, "subscriptions in import")
	flags.IntVar(&options.Audience, "audience", sizes.Audience, "subscriptions in broadcast; scales the subscriptions, watches and callers in neighbours")
	flags.IntVar(&options.Receivers, "receivers", sizes.Receivers, "receivers in slow")
	flags.IntVar(&options.Workspaces, "workspaces", sizes.Workspaces, "workspaces that own the subscriptions in each of those three")
	flags.IntVar(&options.Backlog, "backlog", sizes.Backlog, "the other workspace's events in latency; scales the events in neighbours")
	flags.IntVar(&options.Deliveries, "deliveries", sizes.Deliveries, "deliveries in stored and waiting; search has a tenth")
	flags.IntVar(&options.Events, "events", sizes.Events, "events of each kind in bytes")
	flags.BoolVar(&asJSON, "json", false, "print JSON in place of the table")
	return cmd
}
