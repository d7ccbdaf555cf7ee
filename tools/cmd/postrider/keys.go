package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "keys", Short: "List, create and revoke API keys",
		Example: `  postrider keys --workspace cus_1042
  postrider keys create --role support --name "Help desk" --expires 90d`,
	}
	r, operator := newRemote(cmd), false
	r.addWorkspaceFlag(cmd, "the `ID` of the keys' workspace")
	r.withList(cmd, 100, func(flags *pflag.FlagSet) {
		flags.BoolVar(&operator, "operator", false, "only the keys that have a role, and no workspace")
	}, func(ctx context.Context, limit int) error {
		return listing[*postriderv1.ListKeysResponse, *postriderv1.Key]{
			fetch: func(limit *int32, offset string) (*postriderv1.ListKeysResponse, error) {
				return r.ListKeys(ctx, &postriderv1.ListKeysRequest{Limit: limit, Offset: offset, WorkspaceId: r.workspace, Operator: operator})
			},
			records: (*postriderv1.ListKeysResponse).GetKeys,
			heading: []string{"ID", "KIND", "WORKSPACE", "MODE", "SCOPES", "NAME", "ROLE", "EXPIRES", "LAST USED", "ACTOR"},
			row: func(k *postriderv1.Key) []string {
				scopes := strings.Join(k.GetScopes(), ",")
				if slices.Equal(k.GetScopes(), auth.AllScopes()) {
					scopes = "all"
				}
				return []string{
					k.GetId(), k.GetKind(), k.GetWorkspaceId(), k.GetMode(), scopes, k.GetName(), k.GetRole(), when(k.GetExpiresAt()), when(k.GetLastUsedAt()), k.GetActor(),
				}
			},
			empty: "No keys. Add one with 'postrider keys create'.",
		}.show(r, limit)
	})
	cmd.AddCommand(r.createKey(), &cobra.Command{
		Use: "revoke ID", Short: "Revoke one, within five seconds", Example: "  postrider keys revoke key_01jd8", Args: exactArgs(1),
		RunE: r.run(func(ctx context.Context, args []string) error {
			revoked, err := r.RevokeKey(ctx, &postriderv1.RevokeKeyRequest{Id: args[0]})
			if err != nil {
				return err
			}
			return r.show(revoked, []string{"Revoked " + revoked.GetDeleted()})
		}),
	})
	return cmd
}

func (r *remote) createKey() *cobra.Command {
	request, publisher := &postriderv1.CreateWorkspaceKeyRequest{}, false
	var role *string
	cmd := &cobra.Command{
		Use: "create (--workspace ID | --role ROLE | --publisher)", Short: "Create one, and show it this once",
		Long: `Create a key for a workspace, or one of the operator's with a role:

  publisher  only publishes
  viewer     reads everything but secrets
  support    also tests, retries, recovers and makes portal links
  admin      does all that the operator key does`,
		Example: `  postrider keys create --workspace cus_1042 --scopes webhooks:read
  postrider keys create --role support --name "Help desk" --expires 90d
  postrider keys create --publisher --name backend`,
		Args: cobra.NoArgs,
		RunE: r.run(func(ctx context.Context, _ []string) (err error) {
			var key *postriderv1.Key
			switch request.WorkspaceId = r.workspace; {
			case (publisher || role != nil) == (r.workspace != ""):
				return usageErrorf("give one of --workspace ID, --role ROLE and --publisher")
			case r.workspace == "":
				key, err = r.CreatePublisherKey(ctx, &postriderv1.CreatePublisherKeyRequest{Name: request.Name, Role: role, ExpiresAt: request.GetExpiresAt()})
			default:
				key, err = r.CreateWorkspaceKey(ctx, request)
			}
			if err != nil {
				return err
			}
			r.notef("Keep the key: it is not shown again.")
			return r.showFields(key, [][]string{{"id", key.GetId()}, {"key", key.GetKey()}, {"expires", when(key.GetExpiresAt())}})
		}),
	}
	cmd.Flags().BoolVar(&publisher, "publisher", false, "the same as --role publisher")
	roles := []string{auth.RolePublisher, auth.RoleViewer, auth.RoleSupport, auth.RoleAdmin}
	cmd.Flags().Var(textFlag(&role), "role", "its `ROLE`: "+strings.Join(roles, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp)))
	cmd.Flags().Var(expiryFlag{timeFlag{&request.ExpiresAt}}, "expires", "when it stops working, such as 90d or 2030-03-01 (default never)")
	cmd.Flags().Var(textFlag(&request.Name), "name", "whose it is or what it is for; the audit trail shows it")
	cmd.Flags().Var(textFlag(&request.Key), "adopt", "take over this `KEY`, which the customer already has")
	cmd.Flags().Var(textFlag(&request.Mode), "mode", "live (the default) or test")
	cmd.Flags().StringSliceVar(&request.Scopes, "scopes", nil, "some of "+strings.Join(auth.AllScopes(), ", ")+" (default all)")
	for _, ofAWorkspace := range []string{"adopt", "mode", "scopes"} {
		cmd.MarkFlagsMutuallyExclusive("publisher", "role", ofAWorkspace)
	}
	return cmd
}
