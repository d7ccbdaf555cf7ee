package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/postrider-dev/postrider/internal/exportfile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/terminal"
	"github.com/postrider-dev/postrider/tools/internal/upload"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export [FILE]", Short: "Write workspaces and subscriptions in the form that import reads",
		Long: `Write the workspaces and their live subscriptions as JSON, to FILE or to standard output.
Only you can read FILE, and it appears only once it is whole.

Secrets, private keys, header values and credentials come only with --secrets, which
an import into another installation needs. This takes the operator key or an admin
key, and is recorded in the operator's audit trail.`,
		Example: `  postrider export --workspace acme
  postrider export --secrets backup.json`,
		Args: argsBetween(0, 1),
	}
	r, e := newRemote(cmd), export{}
	r.addWorkspaceFlag(cmd, "export only the workspace with this `ID`")
	cmd.Flags().BoolVar(&e.secrets, "secrets", false, "include secrets and credentials")
	r.addRetryFlag(cmd, &e.retry)
	cmd.RunE = r.run(func(ctx context.Context, args []string) (err error) {
		if e.remote = r; len(args) == 0 || args[0] == "-" {
			err = e.print(ctx)
		} else {
			err = e.save(ctx, args[0])
		}
		if err != nil {
			return err
		}
		secrets := "without secrets; --secrets includes them"
		if e.secrets {
			secrets = "with their secrets"
		}
		r.notef("Exported %s, %s.", describeCount(e.workspaces, e.subscriptions), secrets)
		if e.signingKeys > 0 {
			r.notef("The file also has your own private signing keys, which sign for other workspaces too. Give it to no customer.")
		}
		return nil
	})
	return cmd
}

type export struct {
	remote  *remote
	secrets bool
	retry   upload.Retry

	workspaces, subscriptions, signingKeys int
}

func (e *export) write(ctx context.Context, out io.Writer) error {
	return exportfile.Write(out, func(offset string) (page *postriderv1.ExportResponse, err error) {
		_, err = e.retry.Do(ctx, e.remote.Client, func() (err error) {
			page, err = e.remote.Export(ctx, &postriderv1.ExportRequest{Secrets: e.secrets, WorkspaceId: e.remote.workspace, Offset: offset})
			return err
		})
		e.workspaces, e.subscriptions = e.workspaces+len(page.GetWorkspaces()), e.subscriptions+len(page.GetSubscriptions())
		e.signingKeys += len(page.GetSigningKeys())
		return page, err
	})
}

// print escapes control characters only for a terminal, since a body template must keep its bytes.
func (e *export) print(ctx context.Context) error {
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		return e.write(ctx, e.remote.cmd.OutOrStdout())
	}
	var text strings.Builder
	if err := e.write(ctx, &text); err != nil {
		return err
	}
	return e.remote.println(terminal.Lines(strings.TrimSpace(text.String())))
}

func (e *export) save(ctx context.Context, path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usageErrorf("%s is not a regular file; name one, or leave it out to write to standard output", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // there is nothing left to remove after a success
	if err := e.write(ctx, file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
