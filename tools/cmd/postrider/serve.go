package main

import (
	"context"

	"github.com/spf13/cobra"

	audit "github.com/postrider-dev/postrider/audit-svc"
	dispatcher "github.com/postrider-dev/postrider/dispatcher-svc"
	"github.com/postrider-dev/postrider/gateway"
	matcher "github.com/postrider-dev/postrider/matcher-svc"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func serveCommand() *cobra.Command {
	services := map[string]func(context.Context) error{
		stack.Subscriptions: subscriptions.Program().Serve,
		stack.Matcher:       matcher.Program().Serve,
		stack.Dispatcher:    dispatcher.Program().Serve,
		stack.Audit:         audit.Program().Serve,
		stack.Gateway:       gateway.Program().Serve,
	}
	return &cobra.Command{
		Use:   "serve subscriptions|matcher|dispatcher|audit|gateway",
		Short: "Run one service, with settings from the environment",
		Long: `Run one service until SIGINT or SIGTERM, exactly as its own binary does.
Its settings are POSTRIDER_* environment variables. A key, a token or a URL can
also come from a file: add _FILE to its name, and give the path.`,
		Example:   `  POSTRIDER_LISTEN=:7002 postrider serve matcher`,
		ValidArgs: []string{stack.Subscriptions, stack.Matcher, stack.Dispatcher, stack.Audit, stack.Gateway},
		Args:      cobra.MatchAll(exactArgs(1), cobra.OnlyValidArgs),
		RunE:      func(cmd *cobra.Command, args []string) error { return services[args[0]](cmd.Context()) },
	}
}
