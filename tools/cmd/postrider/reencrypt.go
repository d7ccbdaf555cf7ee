package main

import (
	"fmt"
	"os"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/cobra"

	"github.com/postrider-dev/postrider/internal/service"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
)

func reencryptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reencrypt",
		Short: "Seal every stored secret under the newest encryption key",
		Long: `Seal every stored secret under the first key of POSTRIDER_ENCRYPTION_KEYS, in
the subscriptions service's database at POSTRIDER_POSTGRES_URL. Either can come
from a file: add _FILE to its name, and give the path.

Give the running services the same list of keys first. It is safe beside them,
and safe to repeat. Once it has succeeded, the older keys can be dropped.`,
		Example: `  POSTRIDER_ENCRYPTION_KEYS="$NEW,$OLD" postrider reencrypt`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := service.ParseSettings[subscriptions.ReencryptConfig](env.ToMap(os.Environ()))
			if err != nil {
				return err
			}
			changed, err := cfg.Reencrypt(cmd.Context())
			fmt.Fprintf(cmd.OutOrStdout(), "Re-encrypted %d secrets.\n", changed)
			return err
		},
	}
}
