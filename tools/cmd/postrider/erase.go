package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/loop"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/terminal"
)

const erasureDone = "done"

func (r *remote) deleteWorkspace() *cobra.Command {
	var confirmed, wait bool
	cmd := &cobra.Command{
		Use: "delete ID", Aliases: []string{"erase"}, Short: "Erase one for good, with all that is stored of it",
		Long: `Erase a workspace. Its keys, sessions and sending stop within five seconds, and a
job then removes all that is stored of it. This cannot be undone, so it asks you
to type the id. Where there is no terminal, it needs --yes.`,
		Example: `  postrider workspaces delete cus_1042
  postrider workspaces delete cus_1042 --yes --wait`,
		Args: exactArgs(1), ValidArgsFunction: r.complete(workspaceIDs),
		RunE: r.run(func(ctx context.Context, args []string) error {
			if !confirmed {
				if err := r.confirmErasure(ctx, args[0]); err != nil {
					return err
				}
			}
			erasure, err := r.EraseWorkspace(ctx, &postriderv1.EraseWorkspaceRequest{Id: args[0]})
			if err != nil {
				return err
			}
			return r.showErasure(ctx, erasure, wait)
		}),
	}
	cmd.Flags().BoolVarP(&confirmed, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until nothing of it is left")
	return cmd
}

func (r *remote) confirmErasure(ctx context.Context, id string) error {
	stdin, err := openInput(ctx, "-")
	if err != nil {
		return err
	}
	defer stdin.Close()
	if !stdin.typed {
		return usageErrorf("erasing a workspace cannot be undone, and there is no terminal to confirm it on; add --yes")
	}
	w, err := r.GetWorkspace(ctx, &postriderv1.GetWorkspaceRequest{Id: id})
	if client.Refused(err, fault.NotFound) {
		return fmt.Errorf("%w\nIf it has been erased, 'postrider workspaces erasure %s' shows that", err, terminal.Line(id))
	} else if err != nil {
		return err
	}
	fmt.Fprint(r.cmd.ErrOrStderr(), terminal.Line(fmt.Sprintf("This erases %s (%s) for good. Type its id to confirm: ", id, w.GetName())))
	answer, _ := bufio.NewReader(stdin).ReadString('\n') // what ends it early leaves no match
	if strings.TrimSpace(answer) != id {
		return errors.Join(errors.New("that is not its id, so nothing was erased"), ctx.Err())
	}
	return nil
}

func (r *remote) getErasure() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use: "erasure ID", Short: "Show how far the erasure of one has come", Example: "  postrider workspaces erasure cus_1042 --wait", Args: exactArgs(1),
		RunE: r.run(func(ctx context.Context, args []string) error {
			erasure, err := r.GetErasure(ctx, &postriderv1.GetErasureRequest{Id: args[0]})
			if err != nil {
				return err
			}
			return r.showErasure(ctx, erasure, wait)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until nothing of it is left")
	return cmd
}

func (r *remote) showErasure(ctx context.Context, erasure *postriderv1.Erasure, wait bool) error {
	if wait && erasure.GetStatus() != erasureDone {
		err := r.awaitErasure(ctx, func() (string, error) {
			latest, err := r.GetErasure(ctx, &postriderv1.GetErasureRequest{Id: erasure.GetId()})
			if err == nil {
				erasure = latest
			}
			return erasure.GetStatus(), err
		})
		if err != nil {
			return err
		}
	}
	fields := [][]string{
		{"workspace", erasure.GetId()}, {"status", erasure.GetStatus()},
		{"requested", when(erasure.GetRequestedAt())}, {"finished", when(erasure.GetFinishedAt())},
	}
	for _, part := range erasure.GetServices() {
		fields = append(fields, []string{part.GetName(), part.GetStatus() + ", " + english.Plural(int(part.GetRemoved()), "record", "") + " removed"})
	}
	err := r.showFields(erasure, fields)
	if erasure.GetStatus() != erasureDone {
		r.notef("It goes on by itself. 'postrider workspaces erasure %s --wait' waits for it.", erasure.GetId())
	}
	return err
}

// awaitErasure asks until the status is done. The job outlives an outage, so the wait does too.
func (r *remote) awaitErasure(ctx context.Context, ask func() (status string, err error)) error {
	r.notef("Waiting for the erasure to finish. It goes on if you stop waiting.")
	for loop.Sleep(ctx, followEvery) {
		switch status, err := ask(); {
		case ctx.Err() != nil:
		case client.Transient(err):
			r.notef("Trying again: %v", err)
		case err != nil || status == erasureDone:
			return err
		}
	}
	return ctx.Err()
}

func eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "events", Short: "Erase an event, or all that have a subject",
		Example: "  postrider events erase --subject user_81 --workspace cus_1042", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usageErrorf("write it as: postrider events erase") },
	}
	cmd.AddCommand(newRemote(cmd).eraseEvents())
	return cmd
}

func (r *remote) eraseEvents() *cobra.Command {
	var subject string
	var broadcast bool
	cmd := &cobra.Command{
		Use: "erase (ID | --subject SUBJECT) (--workspace ID | --broadcast)", Short: "Remove their data and kept responses for good, and cancel what is unsent",
		Example: `  postrider events erase evt_01jd8 --workspace cus_1042
  postrider events erase --subject parcel_4310 --broadcast`,
		Args: argsBetween(0, 1),
		RunE: r.run(func(ctx context.Context, args []string) (err error) {
			// The default workspace of a dev does not count: what is erased is named.
			if broadcast == (r.workspace != "") {
				return usageErrorf("give either --workspace ID or --broadcast")
			}
			if (len(args) == 0) == (subject == "") {
				return usageErrorf("give either an event's id or --subject SUBJECT")
			}
			audience := r.Client
			if !broadcast {
				audience = r.With(auth.WorkspaceHeader, r.workspace)
			}
			var total *postriderv1.EventErasure
			if subject == "" {
				total, err = audience.EraseEvent(ctx, &postriderv1.EraseEventRequest{Id: args[0], Broadcast: broadcast})
			} else {
				total, err = audience.EraseSubject(ctx, &postriderv1.EraseSubjectRequest{Subject: subject, Broadcast: broadcast})
			}
			if err == nil && total.GetStatus() != erasureDone {
				progress := &postriderv1.GetEventErasureRequest{Id: total.GetId()}
				err = r.awaitErasure(ctx, func() (_ string, err error) {
					total, err = r.GetEventErasure(ctx, progress)
					return total.GetStatus(), err
				})
			}
			if err != nil {
				return err
			}
			return r.show(total, []string{fmt.Sprintf("Erased %s, and cancelled %s.",
				english.Plural(int(total.GetEvents()), "event", ""), english.Plural(int(total.GetCancelled()), "unsent delivery", "unsent deliveries"))})
		}),
	}
	cmd.Flags().StringVar(&subject, "subject", "", "erase every event that has exactly this `SUBJECT`")
	cmd.Flags().BoolVar(&broadcast, "broadcast", false, "they were broadcast; erase them for every workspace")
	r.addWorkspaceFlag(cmd, "they were published to the workspace with this `ID`")
	return cmd
}
