// Command postrider runs Postrider on one machine, and shows and measures what it does.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit codes.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once
	os.Exit(execute(ctx))
}

func execute(ctx context.Context) int {
	understood := false
	root := &cobra.Command{
		Use:              "postrider",
		Short:            "Postrider sends webhooks: signed, retried and recorded",
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { understood = true },
	}
	root.AddCommand(devCommand(), serveCommand(), reencryptCommand(), demoCommand(), benchCommand())

	switch cmd, err := root.ExecuteContextC(ctx); {
	case err == nil:
		return 0
	case !understood:
		fmt.Fprintf(os.Stderr, "postrider: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitUsage
	case interrupted(ctx, err):
		return exitInterrupted
	default:
		fmt.Fprintf(os.Stderr, "postrider: %v\n", err)
		return exitFailure
	}
}

// interrupted reports whether err only says that a signal cut the work short.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}
