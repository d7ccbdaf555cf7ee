package main

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/cobra"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/paging"
	"github.com/postrider-dev/postrider/internal/service"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/dev"
	"github.com/postrider-dev/postrider/tools/internal/terminal"
)

// remote holds a client command's connection, flags and output.
type remote struct {
	*client.Client
	cmd *cobra.Command

	dir, workspace string
	asJSON         bool
	// inWorkspace is set for commands that act as a workspace.
	inWorkspace bool
	// effectiveWorkspace is workspace, or else the default one of a dev.
	effectiveWorkspace string
}

// newRemote gives a command, and those under it, the flags that every client has.
func newRemote(cmd *cobra.Command) *remote {
	r := &remote{}
	cmd.PersistentFlags().StringVar(&r.dir, "data", "", "use the postrider dev whose data is in `DIR`")
	cmd.PersistentFlags().BoolVar(&r.asJSON, "json", false, "print JSON, for scripts")
	return r
}

func newWorkspaceRemote(cmd *cobra.Command) *remote {
	r := newRemote(cmd)
	r.inWorkspace = true
	r.addWorkspaceFlag(cmd, "with the operator key, act in the workspace with this `ID` (in dev: default)")
	return r
}

func (r *remote) addWorkspaceFlag(cmd *cobra.Command, usage string) {
	cmd.PersistentFlags().StringVarP(&r.workspace, "workspace", "w", "", usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("workspace", r.complete(workspaceIDs)))
}

// run returns a command's RunE, which connects first.
func (r *remote) run(action func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := r.connect(); err != nil {
			return err
		}
		defer r.Close()
		r.cmd = cmd
		return action(cmd.Context(), args)
	}
}

// serverSettings name the Postrider to call, where it is not a dev.
type serverSettings struct {
	URL string `env:"URL"`
	Key string `env:"KEY"`
}

// connect never sends dev's key to another address than dev's.
func (r *remote) connect() error {
	var given serverSettings
	if r.dir == "" {
		var err error
		if given, err = service.ParseSettings[serverSettings](env.ToMap(os.Environ())); err != nil {
			return usageErrorf("%w", err)
		}
	}
	address, key, workspace := strings.TrimSpace(given.URL), strings.TrimSpace(given.Key), r.workspace
	if address == "" {
		info, err := dev.Find(r.dir)
		if err != nil {
			return err
		}
		if address = info.URL; key == "" || key == info.OperatorKey {
			key, workspace = info.OperatorKey, cmp.Or(workspace, info.WorkspaceID)
		}
	}
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return usageErrorf("POSTRIDER_URL must be an address such as https://webhooks.example.com")
	}
	if key == "" || strings.ContainsFunc(key, unicode.IsControl) {
		return usageErrorf("POSTRIDER_URL is set, so POSTRIDER_KEY must hold a key of that server, or POSTRIDER_KEY_FILE name a file with one")
	}
	if workspace != "" && !ident.Valid(workspace) {
		return usageErrorf("--workspace %s", ident.Rule)
	}
	r.effectiveWorkspace = workspace
	if r.Client = client.New(address, key); r.inWorkspace && workspace != "" {
		r.Client = r.With(auth.WorkspaceHeader, workspace)
	}
	return nil
}

// complete offers ids from the server to a shell, each with a few words.
func (r *remote) complete(offer func(context.Context, *client.Client) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		if r.connect() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return offer(ctx, r.Client), cobra.ShellCompDirectiveNoFileComp
	}
}

func workspaceIDs(ctx context.Context, c *client.Client) (ids []cobra.Completion) {
	listed, _ := c.ListWorkspaces(ctx, &postriderv1.ListWorkspacesRequest{Limit: new(int32(paging.MaxLimit))}) // a shell wants no error
	for _, w := range listed.GetWorkspaces() {
		ids = append(ids, cobra.CompletionWithDesc(w.GetId(), terminal.Line(w.GetName())))
	}
	return ids
}

func webhookIDs(ctx context.Context, c *client.Client) (ids []cobra.Completion) {
	listed, _ := c.ListWebhooks(ctx, &postriderv1.ListWebhooksRequest{Limit: new(int32(paging.MaxLimit))}) // a shell wants no error
	for _, w := range listed.GetWebhooks() {
		ids = append(ids, cobra.CompletionWithDesc(w.GetId(), terminal.Line(targetOf(w))))
	}
	return ids
}
