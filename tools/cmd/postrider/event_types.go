package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/eventtypes"
	"github.com/postrider-dev/postrider/tools/internal/terminal"
)

func eventTypesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "event-types", Short: "List the catalogue of event types, and sync it from a folder",
		Example: `  postrider event-types
  postrider event-types sync examples/event-types`,
	}
	r := newRemote(cmd)
	r.withList(cmd, 0, func(*pflag.FlagSet) {}, func(ctx context.Context, limit int) error { return r.catalogue(ctx).show(r, limit) })
	cmd.AddCommand(r.syncEventTypes())
	return cmd
}

func (r *remote) catalogue(ctx context.Context) listing[*postriderv1.ListEventTypesResponse, *postriderv1.EventType] {
	return listing[*postriderv1.ListEventTypesResponse, *postriderv1.EventType]{
		fetch: func(limit *int32, offset string) (*postriderv1.ListEventTypesResponse, error) {
			return r.ListEventTypes(ctx, &postriderv1.ListEventTypesRequest{Limit: limit, Offset: offset})
		},
		records: (*postriderv1.ListEventTypesResponse).GetEventTypes,
		heading: []string{"NAME", "SCHEMA", "EXAMPLE", "UPDATED", "DESCRIPTION"},
		row: func(t *postriderv1.EventType) []string {
			firstLine, _, _ := strings.Cut(t.GetDescription(), "\n")
			return []string{t.GetName(), fmt.Sprint(t.Schema != nil), fmt.Sprint(t.Example != nil), when(t.GetUpdatedAt()), firstLine}
		},
		empty: "The catalogue is empty. Fill it with 'postrider event-types sync DIR'.",
	}
}

func (r *remote) syncEventTypes() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: "sync DIR", Short: "Add and update entries from a folder that has a .json file for each type",
		Long: `Add and update the catalogue's entries from the .json files under DIR. Each is
named for its type, as order.paid.json or orders/create.json is, or has a "name".
It may have a "description", a "schema" and an "example".

Every file is checked before anything is changed, and only the entries that differ
are written. Those that the folder lacks are listed, and kept.`,
		Example: `  postrider event-types sync examples/event-types --dry-run
  postrider event-types sync examples/event-types`,
		Args:              exactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: r.run(func(ctx context.Context, args []string) error {
			folder, err := eventtypes.Read(args[0])
			if len(folder.Skipped) > 0 {
				r.notef("Skipped what is not a .json file: %s", strings.Join(folder.Skipped, ", "))
			}
			if err != nil {
				return fmt.Errorf("%w\nNothing was changed", err)
			}
			stored, err := r.catalogue(ctx).collect(0)
			if err != nil {
				return err
			}
			changes := folder.Compare(stored.GetEventTypes())
			if !dryRun {
				for written, name := range slices.Concat(changes.Created, changes.Updated) {
					if _, err := r.PutEventType(ctx, folder.Files[name].Entry); err != nil {
						return fmt.Errorf("%s: %w\n%s went in before it; syncing again is safe",
							terminal.Line(folder.Files[name].Path), err, english.Plural(written, "entry", "entries"))
					}
				}
			}
			return r.showSync(changes, dryRun)
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check the files and show what differs, and change nothing")
	return cmd
}

func (r *remote) showSync(changes eventtypes.Changes, dryRun bool) error {
	if r.asJSON {
		return r.showJSON(struct {
			eventtypes.Changes
			DryRun bool `json:"dry_run"`
		}{changes, dryRun})
	}
	created, updated := "created", "updated"
	if dryRun {
		created, updated = "would be created", "would be updated"
	}
	var rows [][]string
	add := func(outcome string, names []string) {
		for _, name := range names {
			rows = append(rows, []string{name, outcome})
		}
	}
	add(created, changes.Created)
	add(updated, changes.Updated)
	add("kept, though the folder lacks it", changes.NotInFolder)
	if err := terminal.Table(r.cmd.OutOrStdout(), rows); err != nil {
		return err
	}
	return r.println(fmt.Sprintf("%d %s, %d %s, %d unchanged.", len(changes.Created), created, len(changes.Updated), updated, len(changes.Unchanged)))
}
