package main

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/tools/internal/relay"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// relaySettings does not use POSTRIDER_POSTGRES_URL, which is Postrider's own database.
type relaySettings struct {
	PostgresURL string `env:"RELAY_POSTGRES_URL"`
}

func relayCommand() *cobra.Command {
	var (
		config      relay.Config
		printSchema bool
		r           remote
	)
	cmd := &cobra.Command{
		Use:   "relay (--postgres URL | --print-schema)",
		Short: "Publish the events that you commit to a table in your own Postgres",
		Long: `Publish the rows of the table postrider_outbox, and remove them, until SIGINT or
SIGTERM. Insert an event there in the transaction that makes it true:

  INSERT INTO postrider_outbox (workspace_id, type, data)
  VALUES ('acme', 'order.paid', '{"total": 4200}');

Each committed row becomes one event, through crashes and with any number of relays.
The rows of a subject keep their order. An invalid row stays in the table, with the
reason in its column error; set that to NULL to have it tried again.

A publisher key is enough for POSTRIDER_KEY. To keep the database's password out of
the list of processes, set POSTRIDER_RELAY_POSTGRES_URL in place of --postgres, or
name a file in POSTRIDER_RELAY_POSTGRES_URL_FILE.

The lag is in the log, and in /metrics at POSTRIDER_METRICS_LISTEN. /healthz and
/readyz are at POSTRIDER_LISTEN.`,
		Example: `  postrider relay --print-schema | psql "$DATABASE_URL"
  postrider relay --postgres "$DATABASE_URL"`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&config.PostgresURL, "postgres", "", "the `URL` of the database that has the table")
	flags.BoolVar(&printSchema, "print-schema", false, "print the SQL that creates the table, and exit")
	flags.DurationVar(&config.Poll, "poll", relay.DefaultPoll, "how often to look for rows while there are none")
	flags.StringVar(&r.dir, "data", "", "use the postrider dev whose data is in `DIR`")

	program := service.Program[relaySettings]{Name: "relay", DefaultListen: stack.AnyPort}
	program.Run = func(ctx context.Context, settings relaySettings, env service.Env) error {
		if config.PostgresURL = cmp.Or(config.PostgresURL, settings.PostgresURL); config.PostgresURL == "" {
			return usageErrorf("name your database with --postgres URL, or in POSTRIDER_RELAY_POSTGRES_URL")
		}
		if err := r.connect(); err != nil {
			return err
		}
		defer r.Close()
		config.Client = r.Client
		return relay.Run(ctx, config, env)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if printSchema {
			_, err := io.WriteString(cmd.OutOrStdout(), relay.Schema)
			return err
		}
		if config.Poll < time.Millisecond {
			return usageErrorf("--poll must be at least 1ms")
		}
		return program.Serve(cmd.Context())
	}
	return cmd
}
