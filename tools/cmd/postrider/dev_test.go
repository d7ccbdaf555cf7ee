package main

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/dev"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func startDev(t *testing.T, dir string) *dev.Child {
	t.Helper()
	child, err := dev.Spawn(t.Context(), dev.Launch{Binary: binary(t), Dir: dir, Log: t.Output()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = child.Stop() }) // tests that care about the exit check it themselves
	return child
}

// stores returns the Postgres and the Redis that child runs.
func stores(t *testing.T, child *dev.Child) (postgres, redis *process.Process) {
	t.Helper()
	servers, err := (&process.Process{Pid: int32(child.PID)}).Children()
	require.NoError(t, err)
	require.Len(t, servers, 2)
	name, err := servers[0].Name()
	require.NoError(t, err)
	if strings.HasPrefix(name, "postgres") {
		return servers[0], servers[1]
	}
	return servers[1], servers[0]
}

func assertExited(t *testing.T, processes ...*process.Process) {
	t.Helper()
	for _, p := range processes {
		// An orphan stays a zombie where nothing reaps it, as in a container.
		if status, err := p.Status(); err == nil {
			assert.True(t, slices.Contains(status, process.Zombie), "process %d is %v", p.Pid, status)
		}
	}
}

// subscribe registers a receiver, and returns a function that sends it an event through a running dev.
func subscribe(t *testing.T, info dev.Info) (deliver func(dev.Info)) {
	t.Helper()
	endpoint, err := receiver.Listen()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, endpoint.Close()) })
	webhook, err := client.New(info.URL, info.APIKey).CreateWebhook(t.Context(),
		&postriderv1.CreateWebhookRequest{Url: endpoint.URL, Events: []string{"*"}})
	require.NoError(t, err)
	verifier, err := standardwebhooks.NewWebhook(webhook.GetSecret())
	require.NoError(t, err)

	verified := make(chan string, 100)
	endpoint.Serve(func(r *http.Request, body []byte) int {
		if verifier.Verify(body, r.Header) == nil {
			verified <- r.Header.Get(standardwebhooks.HeaderWebhookID)
		}
		return http.StatusNoContent
	})
	return func(info dev.Info) {
		t.Helper()
		event, err := client.New(info.URL, info.OperatorKey).Publish(t.Context(),
			&postriderv1.PublishRequest{Type: "order.paid", Data: []byte(`{}`), WorkspaceId: &info.WorkspaceID})
		require.NoError(t, err)
		for id := ""; id != event.GetId(); {
			select {
			case id = <-verified:
			case <-time.After(testTimeout):
				require.FailNow(t, "no verified delivery arrived")
			}
		}
	}
}

func TestDevKeepsItsKeysAndSubscriptionsAcrossAStopAndAKill(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	first := startDev(t, dir)
	deliver := subscribe(t, first.Info)
	deliver(first.Info)
	for _, name := range []string{"dev.json", "keys.json"} {
		stat, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), stat.Mode(), name)
	}
	postgres, redis := stores(t, first)
	require.NoError(t, first.Stop())
	assertExited(t, postgres, redis)

	second := startDev(t, dir)
	deliver(second.Info)
	postgres, redis = stores(t, second)
	require.NoError(t, syscall.Kill(second.PID, syscall.SIGKILL))
	<-second.Done()

	third := startDev(t, dir)
	deliver(third.Info)
	assertExited(t, postgres, redis)
	postgres, redis = stores(t, third)
	require.NoError(t, third.Stop())
	assertExited(t, postgres, redis)

	for _, later := range []dev.Info{second.Info, third.Info} {
		assert.Equal(t, first.OperatorKey, later.OperatorKey)
		assert.Equal(t, first.WorkspaceID, later.WorkspaceID)
		assert.Equal(t, first.APIKey, later.APIKey)
	}
}

func TestDevOutlivesARivalAndItsRedisButNotItsPostgres(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	child := startDev(t, dir)
	deliver := subscribe(t, child.Info)

	rival := run(t, nil, "dev", "--data", dir, "--listen", stack.AnyPort)
	assert.Equal(t, exitFailure, rival.code)
	assert.Contains(t, rival.stderr, "another postrider dev is using "+dir)

	_, killed := stores(t, child)
	require.NoError(t, killed.Kill())
	deliver(child.Info)
	postgres, redis := stores(t, child)
	assert.NotEqual(t, killed.Pid, redis.Pid)

	require.NoError(t, postgres.SendSignal(syscall.SIGQUIT))
	select {
	case <-child.Done():
	case <-time.After(testTimeout):
		require.FailNow(t, "dev went on without Postgres")
	}
	require.ErrorContains(t, child.Stop(), "exit status 1")
	assertExited(t, postgres, redis)
}

func TestDevNamesAMistakeBeforeItCreatesADatabase(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", stack.AnyPort)
	require.NoError(t, err)
	t.Cleanup(func() { taken.Close() })
	config := filepath.Join(t.TempDir(), "profiles.yaml")
	require.NoError(t, os.WriteFile(config, []byte("profiles:\n  mine:\n    extends: standard\n    timeuot: 1s\n"), 0o600))

	for name, c := range map[string]struct {
		variables, args []string
		want            string
	}{
		"a typo in the config":  {args: []string{"--config", config}, want: "timeuot"},
		"a missing config":      {args: []string{"--config", config + ".gone"}, want: "profiles.yaml.gone"},
		"a bad range":           {args: []string{"--allow", "10.0.0.0/99"}, want: "--allow"},
		"a port without a host": {args: []string{"--listen", "8080"}, want: "--listen must be a host and a port"},
		"a taken port":          {args: []string{"--listen", taken.Addr().String()}, want: "address already in use: choose another address with --listen"},
		"a bad log level":       {variables: []string{"POSTRIDER_LOG_LEVEL=loud"}, want: "POSTRIDER_LOG_LEVEL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			got := run(t, c.variables, append([]string{"dev", "--data", dir, "--listen", stack.AnyPort}, c.args...)...)
			assert.Equal(t, exitFailure, got.code)
			assert.Contains(t, got.stderr, c.want)
			assert.NoDirExists(t, filepath.Join(dir, "postgres.data"))
		})
	}
}

func TestDevRefusesAUsedFolderWhoseKeysAreGone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dev.InfoPath(dir), []byte("{}"), 0o600))
	got := run(t, nil, "dev", "--data", dir, "--listen", stack.AnyPort)
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stderr, "the keys to the data are lost")
}
