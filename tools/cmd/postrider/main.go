// Command postrider runs Postrider on one machine, and is the client of one anywhere.
package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once
	os.Exit(execute(ctx))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "postrider",
		Short: "Postrider sends webhooks: signed, retried and recorded",
		Long: `Postrider sends webhooks: signed, retried and recorded.

The client commands call the server at POSTRIDER_URL with POSTRIDER_KEY. Without
those they use the 'postrider dev' that was started in this folder or above it.

` + exitCodesHelp,
		Example: `  postrider dev
  postrider listen
  postrider publish events.jsonl --workspace default
  postrider deliveries --follow`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "Use a Postrider:", publishCommand(), listenCommand(), workspacesCommand(), keysCommand(), webhooksCommand(), deliveriesCommand())
	addGroup(root, "Run one:", devCommand(), demoCommand(), serveCommand(), reencryptCommand(), benchCommand())
	root.AddCommand(versionCommand())
	return root
}

func execute(ctx context.Context) int {
	root, understood := newRoot(), false
	// Left alone, it would answer an unknown shell with its help, and succeed.
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.RunE = func(*cobra.Command, []string) error { return misuse("name a shell: bash, zsh, fish or powershell") }
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !understood {
		err = usageError{err}
	}
	return report(ctx, cmd, err)
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
