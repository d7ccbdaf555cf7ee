package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func workspacesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "workspaces", Short: "List, create and change workspaces: one for each customer",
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
	cmd.AddCommand(r.createWorkspace(), r.updateWorkspace(), r.linkWorkspace(), &cobra.Command{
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
	return r.show(w, [][]string{
		{"id", w.GetId()}, {"name", w.GetName()}, {"profile", w.GetProfile()}, {"plan", w.GetPlan()},
		{"max endpoints", orBlank(quota.MaxEndpoints)}, {"max events a day", orBlank(quota.MaxEventsPerDay)},
		{"email", w.GetContactEmail()}, {"lapsed", fmt.Sprint(w.GetLapsed())}, {"created", when(w.GetCreatedAt())},
	}...)
}

func addTermsFlags(flags *pflag.FlagSet, plan, email **string, quota *postriderv1.Quota) {
	flags.Var(textFlag(plan), "plan", "its `PLAN`, such as pro")
	flags.Var(textFlag(email), "email", "mail its incidents to this `ADDRESS`")
	flags.Var(numberFlag(&quota.MaxEndpoints), "max-endpoints", "override the plan's limit of active subscriptions")
	flags.Var(numberFlag(&quota.MaxEventsPerDay), "max-events-per-day", "override the plan's daily limit")
}

func (r *remote) createWorkspace() *cobra.Command {
	request := &postriderv1.CreateWorkspaceRequest{Quota: &postriderv1.Quota{}}
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create one", Example: "  postrider workspaces create Acme --id cus_1042 --plan pro", Args: exactArgs(1),
		RunE: r.run(func(ctx context.Context, args []string) error {
			request.Name = args[0]
			return r.showWorkspace(r.CreateWorkspace(ctx, request))
		}),
	}
	cmd.Flags().Var(textFlag(&request.Id), "id", "your own `ID` for this customer")
	cmd.Flags().Var(textFlag(&request.Profile), "profile", "its delivery contract, which cannot change (default standard)")
	addTermsFlags(cmd.Flags(), &request.Plan, &request.ContactEmail, request.GetQuota())
	return cmd
}

func (r *remote) updateWorkspace() *cobra.Command {
	request := &postriderv1.UpdateWorkspaceRequest{Quota: &postriderv1.Quota{}, Lapsed: new(false)}
	cmd := &cobra.Command{
		Use: "update ID", Short: "Change one; an empty value clears a setting",
		Example: "  postrider workspaces update cus_1042 --plan scale --lapsed=false",
		Args:    exactArgs(1), ValidArgsFunction: r.complete(workspaceIDs),
		RunE: r.run(func(ctx context.Context, args []string) (err error) {
			request.Id = args[0]
			if request.UpdateMask, err = maskOf(r.cmd.Flags(), map[string]string{
				"name": "name", "plan": "plan", "email": "contact_email", "lapsed": "lapsed",
				"max-endpoints": "quota.max_endpoints", "max-events-per-day": "quota.max_events_per_day",
			}); err != nil {
				return err
			}
			return r.showWorkspace(r.UpdateWorkspace(ctx, request))
		}),
	}
	cmd.Flags().Var(textFlag(&request.Name), "name", "its name")
	cmd.Flags().BoolVar(request.Lapsed, "lapsed", false, "stop matching and sending for it")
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
	return cmd
}
