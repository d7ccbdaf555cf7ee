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
  postrider keys create --publisher --name backend`,
	}
	r := newRemote(cmd)
	r.addWorkspaceFlag(cmd, "the `ID` of the keys' workspace")
	r.withList(cmd, 100, func(*pflag.FlagSet) {}, func(ctx context.Context, limit int) error {
		return listing[*postriderv1.ListKeysResponse, *postriderv1.Key]{
			fetch: func(limit *int32, offset string) (*postriderv1.ListKeysResponse, error) {
				return r.ListKeys(ctx, &postriderv1.ListKeysRequest{Limit: limit, Offset: offset, WorkspaceId: r.workspace})
			},
			records: (*postriderv1.ListKeysResponse).GetKeys,
			heading: []string{"ID", "KIND", "WORKSPACE", "MODE", "SCOPES", "NAME"},
			row: func(k *postriderv1.Key) []string {
				scopes := strings.Join(k.GetScopes(), ",")
				if slices.Equal(k.GetScopes(), auth.AllScopes()) {
					scopes = "all"
				}
				return []string{k.GetId(), k.GetKind(), k.GetWorkspaceId(), k.GetMode(), scopes, k.GetName()}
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
	cmd := &cobra.Command{
		Use: "create (--workspace ID | --publisher)", Short: "Create one, and show it this once",
		Example: `  postrider keys create --workspace cus_1042 --scopes webhooks:read
  postrider keys create --publisher --name backend`,
		Args: cobra.NoArgs,
		RunE: r.run(func(ctx context.Context, _ []string) (err error) {
			var key *postriderv1.Key
			switch request.WorkspaceId = r.workspace; {
			case publisher == (r.workspace != ""):
				return usageErrorf("give either --workspace ID or --publisher")
			case publisher:
				key, err = r.CreatePublisherKey(ctx, &postriderv1.CreatePublisherKeyRequest{Name: request.Name})
			default:
				key, err = r.CreateWorkspaceKey(ctx, request)
			}
			if err != nil {
				return err
			}
			r.notef("Keep the key: it is not shown again.")
			return r.show(key, []string{"id", key.GetId()}, []string{"key", key.GetKey()})
		}),
	}
	cmd.Flags().BoolVar(&publisher, "publisher", false, "a key that may only publish")
	cmd.Flags().Var(textFlag(&request.Name), "name", "what it is for")
	cmd.Flags().Var(textFlag(&request.Key), "adopt", "take over this `KEY`, which the customer already has")
	cmd.Flags().Var(textFlag(&request.Mode), "mode", "live (the default) or test")
	cmd.Flags().StringSliceVar(&request.Scopes, "scopes", nil, "some of "+strings.Join(auth.AllScopes(), ", ")+" (default all)")
	for _, ofAWorkspace := range []string{"adopt", "mode", "scopes"} {
		cmd.MarkFlagsMutuallyExclusive("publisher", ofAWorkspace)
	}
	return cmd
}
