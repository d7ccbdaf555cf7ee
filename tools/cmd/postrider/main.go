// Command postrider runs Postrider on one machine, and is the client of one anywhere.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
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
	addGroup(root, "Use a Postrider:",
		publishCommand(), relayCommand(), listenCommand(), webhooksCommand(), deliveriesCommand(), eventTypesCommand(), eventsCommand(),
		workspacesCommand(), keysCommand(), signingKeysCommand(), exportCommand(), importCommand(), auditCommand(), limitsCommand(), statusCommand())
	addGroup(root, "Run one:", devCommand(), demoCommand(), profilesCommand(), serveCommand(), reencryptCommand(), benchCommand())
	root.AddCommand(versionCommand())
	return root
}

func execute(ctx context.Context) int {
	root, parsed := newRoot(), false
	// Left alone, it would answer an unknown shell with its help, and succeed.
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.RunE = func(*cobra.Command, []string) error {
		return usageErrorf("name a shell: bash, zsh, fish or powershell")
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !parsed {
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

// consoleLogger writes the services' log for a person at a terminal.
func consoleLogger() (*zap.Logger, error) {
	config := zap.NewProductionConfig()
	config.Encoding = "console"
	config.EncoderConfig.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
	config.DisableCaller, config.DisableStacktrace = true, true
	if err := config.Level.UnmarshalText([]byte(cmp.Or(os.Getenv("POSTRIDER_LOG_LEVEL"), "warn"))); err != nil {
		return nil, fmt.Errorf("POSTRIDER_LOG_LEVEL: %w", err)
	}
	return config.Build()
}

// release is also in the SDKs' package files.
const release = "0.1.0"

func version() string {
	built := []string{runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				built = append(built, fmt.Sprintf("commit %.12s", setting.Value))
			}
		}
	}
	return release + " (" + strings.Join(built, ", ") + ")"
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  postrider version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "postrider", version()) },
	}
}
