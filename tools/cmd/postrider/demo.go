package main

import (
	"github.com/spf13/cobra"

	"github.com/postrider-dev/postrider/tools/internal/demo"
)

func demoCommand() *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Deliver example events to a local receiver that verifies them",
		Long: `Start a throwaway Postrider and a local receiver, publish some example
events, and print each delivery. It then stays up for events of your own.`,
		Example: `  postrider demo
  postrider demo --examples examples --once`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Log, err = consoleLogger(); err != nil {
				return err
			}
			options.Out = cmd.OutOrStdout()
			return demo.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&options.Examples, "examples", "", "publish the events.jsonl of `DIR`, and not the built-in events")
	cmd.Flags().BoolVar(&options.Once, "once", false, "exit after the last delivery")
	return cmd
}
