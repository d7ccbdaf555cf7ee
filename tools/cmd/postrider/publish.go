package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/postrider-dev/postrider/tools/internal/terminal"
	"github.com/postrider-dev/postrider/tools/internal/upload"
)

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish FILE (--workspace ID | --broadcast)",
		Short: "Publish the events in a file",
		Long: `Publish the events in FILE, or on standard input for -. They may stand one after
another, on a line each or indented, or in an array. The file may be of any size.
Each event's data is sent exactly as it is written.

An event that names its own workspace_id or broadcast keeps it. At a bad event the
work stops, and everything before it has gone in.`,
		Example: `  postrider publish events.jsonl --workspace default
  echo '{"type": "price.changed", "data": {"sku": "A1"}}' | postrider publish - --broadcast`,
		Args: cobra.ExactArgs(1),
	}
	r, events := newRemote(cmd), upload.Events{}
	r.addWorkspaceFlag(cmd, "publish to the workspace with this `ID`")
	cmd.Flags().BoolVar(&events.Broadcast, "broadcast", false, "offer the events to every workspace")
	cmd.Flags().IntVar(&events.Skip, "skip", 0, "pass over the first `N` events, to go on after a stop")
	r.addRetryFlag(cmd, &events.Retry)
	cmd.MarkFlagsMutuallyExclusive("workspace", "broadcast")
	cmd.RunE = r.run(func(ctx context.Context, args []string) error {
		if events.Skip < 0 {
			return misuse("--skip must not be negative")
		}
		file, err := openInput(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		events.Client, events.Workspace = r.Client, r.workspace
		progress, finish := withProgress(file)
		tally, err := events.Publish(ctx, progress)
		finish()
		return r.reportPublished(file.Name(), tally, events.Skip, err)
	})
	return cmd
}

func (r *remote) addRetryFlag(cmd *cobra.Command, retry *upload.Retry) {
	cmd.Flags().DurationVar(&retry.Patience, "patience", 5*time.Minute, "how long to keep trying while the server is busy or away")
	retry.Waiting = func(cause error, wait time.Duration) { r.say("Trying again in %v: %v", wait, cause) }
}

func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a file", path)
	}
	return os.Open(path)
}

// withProgress draws a bar while the file is read, if a person is watching and not typing it.
func withProgress(file *os.File) (_ io.Reader, finish func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) || term.IsTerminal(int(file.Fd())) {
		return file, func() {}
	}
	size := int64(-1)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		size = info.Size()
	}
	bar := progressbar.DefaultBytes(size, "Publishing")
	return io.TeeReader(file, bar), func() { _ = bar.Exit() }
}

func (r *remote) reportPublished(name string, tally upload.Tally, skipped int, err error) error {
	events := english.Plural(tally.Published, "event", "")
	if r.asJSON {
		err = errors.Join(err, r.showJSON(tally))
	} else if err == nil {
		return r.println(fmt.Sprintf("Published %s: %s, %s.", events,
			english.Plural(tally.Matched, "match", "matches"), english.Plural(tally.Duplicates, "duplicate", "")))
	}
	if err == nil {
		return nil
	}
	next := events + " went in before it."
	if done := skipped + tally.Published; done > 0 {
		next += fmt.Sprintf(" To go on from there, add --skip %d.", done)
	}
	stopped, located := errors.AsType[*upload.Stopped](err)
	if located && stopped.Uncertain {
		next += " Up to 1,000 more may have gone in; only those with an id are safe from being doubled."
	}
	if !located || errors.Is(err, context.Canceled) {
		r.say("Stopped. %s", next)
		return err
	}
	return fmt.Errorf("%s, %w\n%s", terminal.Line(name), err, next)
}
