package stack

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/postrider-dev/postrider/internal/service"
)

// Command prepares a child process that has the given settings and none of this process's.
func Command(binary string, settings []string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "POSTRIDER_") }), settings...)
	cmd.SysProcAttr = childAttributes()
	return cmd
}

// asProcess runs a service through binary's serve command.
func asProcess(binary, name string) runFunc {
	return func(ctx context.Context, variables map[string]string, env service.Env) error {
		// The child binds the address itself, as it would in production.
		if err := env.Listener.Close(); err != nil {
			return err
		}
		cmd := Command(binary, append(environ(variables), "POSTRIDER_LISTEN="+env.Listener.Addr().String(), "POSTRIDER_METRICS_LISTEN="), "serve", name)
		cmd.Stderr = os.Stderr
		if err := cmd.Start(); err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
		return cmd.Wait()
	}
}

func environ(variables map[string]string) (environ []string) {
	for name, value := range variables {
		environ = append(environ, name+"="+value)
	}
	return environ
}
