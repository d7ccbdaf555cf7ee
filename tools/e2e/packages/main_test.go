// Package packages_test uses what Postrider ships as its users do: installed, with the source gone.
package packages_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const root = "../../.."

func TestMain(m *testing.M) { rig.Main(m) }

// command returns a program to run in dir, with none of this machine's Postrider settings.
func command(t *testing.T, dir string, variables []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "POSTRIDER_") || strings.HasPrefix(variable, "GIT_") || strings.HasPrefix(variable, "MAKE")
	})
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, slices.Concat(inherited, variables), time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func run(t *testing.T, dir string, variables []string, program string, args ...string) string {
	t.Helper()
	output, err := command(t, dir, variables, program, args...).CombinedOutput()
	require.NoError(t, err, "%s %v\n%s", program, args, output)
	return string(output)
}

// server is a program that runs until the test ends.
type server struct {
	t   *testing.T
	log string
}

func start(t *testing.T, dir string, variables []string, program string, args ...string) server {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := command(t, dir, variables, program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test stops it
	return server{t, log.Name()}
}

// prints waits for output that matches a pattern, and returns its last group.
func (s server) prints(pattern string) (last string) {
	s.t.Helper()
	rig.Await(s.t, func() error {
		log, _ := os.ReadFile(s.log)
		found := regexp.MustCompile(pattern).FindSubmatch(log)
		if found == nil {
			return fmt.Errorf("%s is not in:\n%s", pattern, log)
		}
		last = string(found[len(found)-1])
		return nil
	})
	return last
}
