package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func workspacesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "workspaces", Short: "List, create, change and erase workspaces: one for each customer",
		Example: `  postrider workspaces --search acme
  postrider workspaces create Acme --id cus_1042 --plan pro`,
	}
	r := newRemote(cmd)
	var search string
	r.withList(cmd, 100, func(flags *pflag.FlagSet) {
		flags.StringVar(&search, "search", "", "only those with this `TEXT` in their id, name or address")
	}, func(ctx context.Context, limit int) error {
		return listing[*postriderv1.ListWorkspacesResponse, *postriderv1.Workspace]{
			fetch: func(limit *int32, offset string) (*postriderv1.ListWorkspacesResponse, error) {
				return r.ListWorkspaces(ctx, &postriderv1.ListWorkspacesRequest{Limit: limit, Offset: offset, Search: search})
			},
			records: (*postriderv1.ListWorkspacesResponse).GetWorkspaces,
			heading: []string{"ID", "PROFILE", "PLAN", "LAPSED", "NAME"},
			row: func(w *postriderv1.Workspace) []string {
				return []string{w.GetId(), w.GetProfile(), w.GetPlan(), fmt.Sprint(w.GetLapsed()), w.GetName()}
			},
			empty: "No workspaces. Add one with 'postrider workspaces create NAME'.",
		}.show(r, limit)
	})
	cmd.AddCommand(r.createWorkspace(), r.updateWorkspace(), r.linkWorkspace(), r.deleteWorkspace(), r.getErasure(), &cobra.Command{
		Use: "get ID", Short: "Show one", Example: "  postrider workspaces get cus_1042",
		Args: exactArgs(1), ValidArgsFunction: r.complete(workspaceIDs),
		RunE: r.run(func(ctx context.Context, args []string) error {
			return r.showWorkspace(r.GetWorkspace(ctx, &postriderv1.GetWorkspaceRequest{Id: args[0]}))
		}),
	})
	return cmd
}

func (r *remote) showWorkspace(w *postriderv1.Workspace, err error) error {
	if err != nil {
		return err
	}
	quota := cmp.Or(w.GetQuota(), &postriderv1.Quota{})
	rows := [][]string{
		{"id", w.GetId()}, {"name", w.GetName()}, {"profile", w.GetProfile()}, {"plan", w.GetPlan()},
		{"max endpoints", orBlank(quota.MaxEndpoints)}, {"max events a day", orBlank(quota.MaxEventsPerDay)},
		{"email", w.GetContactEmail()}, {"lapsed", fmt.Sprint(w.GetLapsed())}, {"created", when(w.GetCreatedAt())},
	}
	for _, key := range slices.Sorted(maps.Keys(w.GetMetadata())) {
		rows = append(rows, []string{"metadata." + key, w.GetMetadata()[key]})
	}
	return r.show(w, rows...)
}

// metadataFlag collects KEY=VALUE pairs. An empty value leaves the key out, which in an update removes it.
type metadataFlag struct {
	entries map[string]string
	// paths are those of an update's mask.
	paths []string
}

func (*metadataFlag) String() string { return "" }

func (*metadataFlag) Type() string { return "KEY=VALUE" }

func (f *metadataFlag) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	switch path := "metadata." + key; {
	case text == "":
		f.paths = append(f.paths, "metadata")
	case !found || key == "":
		return errors.New("must be a key, an equals sign and a value")
	case slices.Contains(f.paths, path):
		return errors.New("this key is given twice")
	default:
		f.paths = append(f.paths, path)
	}
	if value != "" {
		f.entries[key] = value
	}
	return nil
}

func addTermsFlags(flags *pflag.FlagSet, plan, email **string, quota *postriderv1.Quota) {
	flags.Var(textFlag(plan), "plan", "its `PLAN`, such as pro")
	flags.Var(textFlag(email), "email", "mail its incidents to this `ADDRESS`")
	flags.Var(numberFlag(&quota.MaxEndpoints), "max-endpoints", "override the plan's limit of active subscriptions")
	flags.Var(numberFlag(&quota.MaxEventsPerDay), "max-events-per-day", "override the plan's daily limit")
}

func (r *remote) createWorkspace() *cobra.Command {
	request := &postriderv1.CreateWorkspaceRequest{Quota: &postriderv1.Quota{}, Metadata: map[string]string{}}
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create one", Example: "  postrider workspaces create Acme --id cus_1042 --plan pro", Args: exactArgs(1),
		RunE: r.run(func(ctx context.Context, args []string) error {
			request.Name = args[0]
			return r.showWorkspace(r.CreateWorkspace(ctx, request))
		}),
	}
	cmd.Flags().Var(textFlag(&request.Id), "id", "your own `ID` for this customer")
	cmd.Flags().Var(textFlag(&request.Profile), "profile", "its delivery contract, which cannot change (default standard)")
	cmd.Flags().Var(&metadataFlag{entries: request.GetMetadata()}, "metadata", "a value that its profile can send; repeat it for more")
	addTermsFlags(cmd.Flags(), &request.Plan, &request.ContactEmail, request.GetQuota())
	return cmd
}

func (r *remote) updateWorkspace() *cobra.Command {
	request := &postriderv1.UpdateWorkspaceRequest{Quota: &postriderv1.Quota{}, Lapsed: new(false), Metadata: map[string]string{}}
	metadata := &metadataFlag{entries: request.GetMetadata()}
	cmd := &cobra.Command{
		Use: "update ID", Short: "Change one; an empty value clears a setting",
		Example: "  postrider workspaces update cus_1042 --plan scale --lapsed=false",
		Args:    exactArgs(1), ValidArgsFunction: r.complete(workspaceIDs),
		RunE: r.run(func(ctx context.Context, args []string) (err error) {
			request.Id = args[0]
			if request.UpdateMask, err = maskOf(r.cmd.Flags(), map[string]string{
				"name": "name", "plan": "plan", "email": "contact_email", "lapsed": "lapsed", "metadata": "metadata",
				"max-endpoints": "quota.max_endpoints", "max-events-per-day": "quota.max_events_per_day",
			}); err != nil {
				return err
			}
			if i := slices.Index(request.GetUpdateMask().GetPaths(), "metadata"); i >= 0 {
				if slices.Contains(metadata.paths, "metadata") && len(metadata.paths) > 1 {
					return usageErrorf("--metadata '' removes every key, so give it alone")
				}
				request.UpdateMask.Paths = slices.Replace(request.UpdateMask.Paths, i, i+1, metadata.paths...)
			}
			return r.showWorkspace(r.UpdateWorkspace(ctx, request))
		}),
	}
	cmd.Flags().Var(textFlag(&request.Name), "name", "its name")
	cmd.Flags().BoolVar(request.Lapsed, "lapsed", false, "stop matching and sending for it")
	cmd.Flags().Var(metadata, "metadata", "set one key and keep the others; KEY= removes it, and '' removes all")
	addTermsFlags(cmd.Flags(), &request.Plan, &request.ContactEmail, request.GetQuota())
	return cmd
}

func (r *remote) linkWorkspace() *cobra.Command {
	request := &postriderv1.CreatePortalLinkRequest{}
	cmd := &cobra.Command{
		Use: "link ID", Short: "Print a link that signs in to its dashboard, once", Example: "  postrider workspaces link default --read-only",
		Args: exactArgs(1), ValidArgsFunction: r.complete(workspaceIDs),
		RunE: r.run(func(ctx context.Context, args []string) error {
			request.WorkspaceId = args[0]
			link, err := r.CreatePortalLink(ctx, request)
			if err != nil {
				return err
			}
			return r.show(link, []string{link.GetUrl()})
		}),
	}
	cmd.Flags().BoolVar(&request.ReadOnly, "read-only", false, "the visitor may only look")
	cmd.Flags().StringVar(&request.Actor, "actor", "", "the visitor's `NAME`, for the audit trail")
	return cmd
}
