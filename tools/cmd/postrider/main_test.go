package main

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	testTimeout = time.Minute
	// asCommand makes this test program run main. The tests so get the real
	// command in a process of its own, under the race detector, with no second build.
	asCommand = "TEST_RUN_POSTRIDER"
)

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	if err := os.Setenv(asCommand, "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func binary(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

type outcome struct {
	code           int
	stdout, stderr string
}

// run runs the command to its end, with further environment variables.
func run(t *testing.T, variables []string, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), binary(t), args...)
	cmd.Env = append(os.Environ(), variables...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // the exit code tells
	return outcome{code: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

func assertEmptyDir(t *testing.T, dir string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestAMistypedCommandLinePointsToTheHelp(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"deve"}, {"dev", "--port", "1"}, {"dev", "extra"}, {"bench", "--duration", "5"}} {
		got := run(t, nil, args...)
		assert.Equal(t, exitUsage, got.code, args)
		assert.Contains(t, got.stderr, "--help", args)
	}
}
