//go:build linux

package upgrade

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../../.."

// building makes parallel tests wait for one build of a release.
var building sync.Mutex

// forEachRelease runs a subtest with each released binary. The short form takes only the newest.
func forEachRelease(t *testing.T, test func(t *testing.T, binary string)) {
	t.Helper()
	list, err := os.ReadFile(filepath.Join(root, "releases.txt"))
	require.NoError(t, err)
	var commits []string
	for line := range strings.Lines(string(list)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			commits = append(commits, line)
		}
	}
	require.NotEmpty(t, commits, "releases.txt names no commit")
	if !*long {
		commits = commits[len(commits)-1:]
	}
	for _, commit := range commits {
		t.Run("from "+commit[:min(len(commit), 7)], func(t *testing.T) { test(t, buildRelease(t, commit)) })
	}
}

// buildRelease returns the commit's postrider, which it keeps under .cache.
func buildRelease(t *testing.T, commit string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()

	// With the flag that built this test, the dependencies are in the build cache already.
	info, _ := debug.ReadBuildInfo()
	build, name := []string{"build", "-buildvcs=false", "-ldflags=-s"}, commit+"-"+runtime.GOARCH
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build, name = append(build, "-race"), name+"-race"
	}
	binary, err := filepath.Abs(filepath.Join(root, ".cache", "releases", name))
	require.NoError(t, err)
	if _, err := os.Stat(binary); err == nil {
		return binary
	}

	if output, err := exec.CommandContext(t.Context(), "git", "-C", root, "cat-file", "-e", commit+"^{commit}").CombinedOutput(); err != nil {
		t.Fatalf("The released commit %s is not in this clone: run git fetch --unshallow, or clone the whole history.\n%v: %s", commit, err, output)
	}
	source, archive := t.TempDir(), filepath.Join(t.TempDir(), "source.tar")
	run(t, root, "git", "archive", "--output", archive, commit)
	run(t, source, "tar", "-xf", archive)

	// The rename keeps an interrupted build out of the cache.
	require.NoError(t, os.MkdirAll(filepath.Dir(binary), 0o755))
	partial, err := os.MkdirTemp(filepath.Dir(binary), "partial-")
	require.NoError(t, err)
	defer os.RemoveAll(partial)
	run(t, source, "go", append(build, "-o", partial, "./tools/cmd/postrider")...)
	require.NoError(t, os.Rename(filepath.Join(partial, "postrider"), binary))
	return binary
}

func run(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	// An inherited GOWORK would build the working tree's modules in place of the release's.
	cmd.Env = append(cmd.Environ(), "GOWORK=")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s %v\n%s", program, args, output)
}
