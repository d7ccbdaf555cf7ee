package main

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/upload"
)

func (r *remote) importWebhooks() *cobra.Command {
	var subscriptions upload.Subscriptions
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Move existing subscribers in, with their ids and secrets",
		Long: `Import the subscriptions in FILE, or on standard input for -. They may be laid out
as for publish, or as {"subscriptions": [...]}. --workspace is for those that name
none. The whole file is checked before anything is changed. Importing an id again
updates it. This needs the operator key.`,
		Example: `  postrider webhooks import subscribers.json --dry-run
  postrider webhooks import subscribers.json`,
		Args: exactArgs(1),
		RunE: r.run(func(ctx context.Context, args []string) error {
			file, err := openInput(ctx, args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			subscriptions.Client, subscriptions.Workspace = r.Client, r.effectiveWorkspace
			ids, err := subscriptions.Import(ctx, file)
			count := english.Plural(len(ids), "subscription", "")
			if err != nil {
				return r.describeStop(file, err, count+" went in. Importing an item again is safe only if it has an id.")
			}
			summary := "Imported " + count + "."
			if subscriptions.DryRun {
				summary = "Checked " + count + ", and changed nothing."
			}
			return r.show(&postriderv1.ImportSubscriptionsResponse{Ids: ids}, []string{summary})
		}),
	}
	cmd.Flags().BoolVar(&subscriptions.DryRun, "dry-run", false, "check everything, and change nothing")
	r.addRetryFlag(cmd, &subscriptions.Retry)
	return cmd
}
