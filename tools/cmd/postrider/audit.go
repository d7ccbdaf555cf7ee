package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit", Short: "Show who changed what in a workspace, or what operators did",
		Example: `  postrider audit
  postrider audit --target wh_hpfotxf1j1
  postrider audit --operator --workspace cus_1042`,
	}
	r := newRemote(cmd)
	r.addWorkspaceFlag(cmd, "with an operator's key, the `ID` of the workspace (in dev: default); with --operator, only the actions on it")
	var target string
	var operator bool
	r.withList(cmd, 25, func(flags *pflag.FlagSet) {
		flags.StringVar(&target, "target", "", "only the changes to the subscription, or anything else, with this `ID`")
		flags.BoolVar(&operator, "operator", false, "the operator's own trail: workspaces, keys, imports, portal links, exports and erasures")
	}, func(ctx context.Context, limit int) error {
		trail := listing[*postriderv1.ListAuditEntriesResponse, *postriderv1.AuditEntry]{
			records: (*postriderv1.ListAuditEntriesResponse).GetEntries,
			heading: []string{"WHEN", "ACTION", "BY", "TARGET", "NAME", "CHANGES"}, row: auditRow,
			empty: "No such entries. A change appears within five seconds.",
		}
		if operator {
			// The workspace is a filter and not a header here, since it may have been erased.
			trail.fetch = func(limit *int32, offset string) (*postriderv1.ListAuditEntriesResponse, error) {
				return r.ListOperatorAuditEntries(ctx, &postriderv1.ListOperatorAuditEntriesRequest{Limit: limit, Offset: offset, Target: target, WorkspaceId: r.workspace})
			}
			trail.heading = slices.Insert(trail.heading, 2, "WORKSPACE")
			trail.row = func(e *postriderv1.AuditEntry) []string { return slices.Insert(auditRow(e), 2, e.GetWorkspaceId()) }
			return trail.show(r, limit)
		}
		if r.effectiveWorkspace != "" {
			r.Client = r.With(auth.WorkspaceHeader, r.effectiveWorkspace)
		}
		trail.fetch = func(limit *int32, offset string) (*postriderv1.ListAuditEntriesResponse, error) {
			return r.ListAuditEntries(ctx, &postriderv1.ListAuditEntriesRequest{Limit: limit, Offset: offset, Target: target})
		}
		return trail.show(r, limit)
	})
	return cmd
}

func auditRow(e *postriderv1.AuditEntry) []string {
	changes := make([]string, len(e.GetChanges()))
	for i, c := range e.GetChanges() {
		changes[i] = fmt.Sprintf("%s: %s -> %s", c.GetField(), cmp.Or(string(c.GetFrom()), "none"), cmp.Or(string(c.GetTo()), "none"))
		if c.GetRedacted() {
			changes[i] = c.GetField() + " changed"
		}
	}
	by := author(e.GetActorName(), e.GetActor())
	if e.GetVia() != "" {
		by += " via " + author(e.GetViaName(), e.GetVia())
	}
	return []string{when(e.GetCreatedAt()), e.GetAction(), by, e.GetTarget(), e.GetTargetName(), strings.Join(changes, "; ")}
}

// author keeps the reference, since a name need not be unique, and may be "operator".
func author(name, reference string) string {
	if name == "" {
		return reference
	}
	return name + " (" + reference + ")"
}
