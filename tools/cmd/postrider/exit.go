package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/dev"
	"github.com/postrider-dev/postrider/tools/internal/terminal"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitDenied      = 4
	exitInterrupted = 130
)

const exitCodesHelp = `Exit codes: 1 refused or failed, 2 a wrong command line, 3 the server is away or
busy, 4 the key is wrong or may not do this, 130 interrupted.`

// usageError is a mistake in the command line.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// report says what went wrong and what to do next, and returns the exit code.
func report(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if interrupted(ctx, err) {
		return exitInterrupted
	}
	code, next := diagnose(cmd, err)
	fmt.Fprintln(os.Stderr, strings.TrimSpace("postrider: "+terminal.Lines(strings.ReplaceAll(err.Error(), "\n\t", "\n  "))+"\n"+next))
	return code
}

func diagnose(cmd *cobra.Command, err error) (code int, next string) {
	_, misused := errors.AsType[usageError](err)
	problem, answered := errors.AsType[*client.Problem](err)
	switch {
	case misused:
		return exitUsage, fmt.Sprintf("Run '%s --help' for usage.", cmd.CommandPath())
	case errors.Is(err, dev.ErrNotRunning):
		return exitUnavailable, "Start one with 'postrider dev', name its folder with --data, or set POSTRIDER_URL and POSTRIDER_KEY."
	case errors.Is(err, errNotReady):
		return exitUnavailable, ""
	case cmd.Flag("data") == nil || cmd.Flag("json") == nil: // it is no client
		return exitFailure, ""
	case answered && problem.Code != "" && client.Transient(err):
		return exitUnavailable, "Try again in a moment."
	case client.Transient(err), answered && problem.Code == "":
		return exitUnavailable, "Check that Postrider is running, and that POSTRIDER_URL is its address."
	case client.Refused(err, fault.Unauthenticated), client.Refused(err, fault.ScopeMissing):
		return exitDenied, "Set POSTRIDER_KEY to a key that may do this."
	case answered && problem.Reason == fault.ReasonWorkspaceRequired:
		return exitUsage, "Add --workspace ID. 'postrider workspaces' lists the ids."
	default:
		return exitFailure, ""
	}
}

// interrupted reports whether err only says that a signal cut the work short.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}
