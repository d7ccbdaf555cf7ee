package main

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/upload"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{}
	return newRemote(cmd).describeImport(cmd, "postrider import")
}

func (r *remote) importWebhooks() *cobra.Command {
	return r.describeImport(&cobra.Command{}, "postrider webhooks import")
}

// describeImport makes cmd the import command, which has two names.
func (r *remote) describeImport(cmd *cobra.Command, name string) *cobra.Command {
	var subscriptions upload.Subscriptions
	cmd.Use, cmd.Short, cmd.Args = "import FILE", "Move subscribers in, with their ids and secrets, or read an export", exactArgs(1)
	cmd.Long = `Import the subscriptions in FILE, or on standard input for -. They may be laid out
as for publish, or as {"subscriptions": [...]}, or be what 'postrider export' wrote,
with its workspaces. --workspace is for those that name none. The whole file is
checked before anything is changed. Importing an id again updates it. This needs the
operator key or an admin key.`
	cmd.Example = "  " + name + " subscribers.json --dry-run\n  " + name + " subscribers.json"
	cmd.RunE = r.run(func(ctx context.Context, args []string) error {
		file, err := openInput(ctx, args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		subscriptions.Client, subscriptions.Workspace = r.Client, r.effectiveWorkspace
		done, err := subscriptions.Import(ctx, file)
		count := describeCount(done.Workspaces, len(done.IDs))
		if err != nil {
			return r.describeStop(file, err, count+" went in. Importing an item again is safe only if it has an id.")
		}
		summary := "Imported " + count + "."
		if subscriptions.DryRun {
			summary = "Checked " + count + ", and changed nothing."
		}
		return r.show(&postriderv1.ImportSubscriptionsResponse{Ids: done.IDs}, []string{summary})
	})
	cmd.Flags().BoolVar(&subscriptions.DryRun, "dry-run", false, "check everything, and change nothing")
	r.addRetryFlag(cmd, &subscriptions.Retry)
	return cmd
}

func describeCount(workspaces, subscriptions int) string {
	count := english.Plural(subscriptions, "subscription", "")
	if workspaces == 0 {
		return count
	}
	return english.Plural(workspaces, "workspace", "") + " and " + count
}
