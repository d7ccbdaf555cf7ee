package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/cobra"

	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/tools/internal/dev"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func devCommand() *cobra.Command {
	options := dev.Options{Variables: env.ToMap(os.Environ())}
	var separate bool
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run everything on this machine, with a private Postgres and Redis",
		Long: `Run the five services, Postgres and Redis until Ctrl-C.

When it is ready, dev writes its URL and keys to dev.json in the data folder.
The data and the keys survive a restart. It sets its own addresses and keys, and
passes every other POSTRIDER_* variable on to the services.`,
		Example: `  postrider dev
  postrider dev --listen 127.0.0.1:9000 --config profiles.yaml
  postrider dev --allow none`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Log, err = consoleLogger(); err != nil {
				return err
			}
			if separate {
				if options.Binary, err = os.Executable(); err != nil {
					return err
				}
			}
			service.ReserveHeadroom()
			err = dev.Run(cmd.Context(), options, func(ctx context.Context, info dev.Info) error {
				printBanner(cmd.OutOrStdout(), info, options.Dir)
				<-ctx.Done()
				return nil
			})
			if interrupted(cmd.Context(), err) {
				return nil // a signal is how dev ends, while it is still starting too
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Dir, "data", dev.DefaultDir, "keep the data and the keys in `DIR`")
	flags.StringVar(&options.Listen, "listen", dev.DefaultListen, "serve the API at `ADDR`")
	flags.StringVar(&options.ConfigFile, "config", os.Getenv("POSTRIDER_CONFIG"), "add the profiles and plans of a YAML `FILE`")
	flags.StringVar(&options.Allow, "allow", cmp.Or(os.Getenv("POSTRIDER_ALLOW"), stack.AllowLoopback),
		"also send to these private `CIDRS`; none gives the production rule")
	flags.BoolVar(&separate, "separate", false, "run each service as a process of its own")
	return cmd
}

func printBanner(out io.Writer, info dev.Info, dir string) {
	where := ""
	if dir != dev.DefaultDir {
		where = fmt.Sprintf(" --data %q", dir)
	}
	fmt.Fprintf(out, `Postrider is ready at %[1]s
Its keys are in %[2]s, and sign in at %[1]s/dashboard. Ctrl-C stops it.

In other terminals, from this folder, receive webhooks and publish an event:

  postrider listen%[3]s
  echo '{"type": "greeting.sent", "data": {"hello": "world"}}' | postrider publish - --workspace %[4]s%[3]s

`, info.URL, dev.InfoPath(dir), where, info.WorkspaceID)
}
