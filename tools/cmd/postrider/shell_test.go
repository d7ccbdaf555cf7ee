package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/internal/dev"
)

// shell runs client commands against one dev, as a user's terminal does.
type shell struct {
	t         *testing.T
	info      dev.Info
	variables []string
}

func openShell(t *testing.T) shell {
	t.Helper()
	info := startDev(t, t.TempDir()).Info
	return shell{t, info, []string{"POSTRIDER_URL=" + info.URL, "POSTRIDER_KEY=" + info.OperatorKey}}
}

func (s shell) with(variables ...string) shell {
	s.variables = slices.Concat(s.variables, variables)
	return s
}

func (s shell) in(t *testing.T) shell {
	s.t = t
	return s
}

// exits runs a command that must end with the code, and say the words on one of its outputs.
func (s shell) exits(code int, args []string, words ...string) outcome {
	s.t.Helper()
	got := run(s.t, s.variables, args...)
	require.Equal(s.t, code, got.code, "%v\n%s%s", args, got.stdout, got.stderr)
	for _, w := range words {
		assert.Contains(s.t, got.stdout+got.stderr, w, args)
	}
	return got
}

func (s shell) ok(args ...string) string {
	s.t.Helper()
	return s.exits(0, args).stdout
}

func (s shell) json(args ...string) gjson.Result {
	s.t.Helper()
	text := s.ok(append(args, "--json")...)
	require.True(s.t, gjson.Valid(text), text)
	return gjson.Parse(text)
}

// customer returns a shell with the key of a new workspace.
func (s shell) customer(id string) shell {
	s.t.Helper()
	s.ok("workspaces", "create", id, "--id", id)
	return s.with("POSTRIDER_KEY=" + s.json("keys", "create", "--workspace", id).Get("key").Str)
}

func (s shell) await(path string, want any, args ...string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		assert.Equal(c, fmt.Sprint(want), gjson.Get(run(s.t, s.variables, append(args, "--json")...).stdout, path).String())
	}, testTimeout, 100*time.Millisecond, args)
}

func (s shell) file(text string) string {
	path := filepath.Join(s.t.TempDir(), "input.json")
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// job is a command that runs until it is stopped.
type job struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	output string
}

func (s shell) start(args ...string) job {
	s.t.Helper()
	output, err := os.Create(filepath.Join(s.t.TempDir(), "output"))
	require.NoError(s.t, err)
	defer output.Close()
	j := job{t: s.t, cmd: exec.CommandContext(s.t.Context(), binary(s.t), args...), output: output.Name()}
	j.cmd.Env, j.cmd.Stdout, j.cmd.Stderr = append(os.Environ(), s.variables...), output, output
	j.input, err = j.cmd.StdinPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, j.cmd.Start())
	return j
}

// prints waits for output that matches a pattern, and returns its groups.
func (j job) prints(pattern string) (found []string) {
	j.t.Helper()
	require.EventuallyWithT(j.t, func(c *assert.CollectT) {
		text, _ := os.ReadFile(j.output)
		found = regexp.MustCompile(pattern).FindStringSubmatch(string(text))
		assert.NotNil(c, found, "%s is not in:\n%s", pattern, text)
	}, testTimeout, 20*time.Millisecond)
	return found
}

func (j job) interrupt() {
	j.t.Helper()
	require.NoError(j.t, j.cmd.Process.Signal(os.Interrupt))
	require.NoError(j.t, j.cmd.Wait())
}

// endpoint starts a receiver whose status can be changed, and returns the requests that it gets.
func (s shell) endpoint(status *atomic.Int32) (url string, requests <-chan *http.Request) {
	arrived := make(chan *http.Request, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		kept := r.Clone(context.Background())
		kept.Body = io.NopCloser(bytes.NewReader(body))
		arrived <- kept
		w.WriteHeader(cmp.Or(int(status.Load()), http.StatusOK))
	}))
	s.t.Cleanup(server.Close)
	return server.URL, arrived
}

func TestTheClientCommands(t *testing.T) {
	t.Parallel()
	s := openShell(t)
	for name, test := range map[string]func(shell){
		"publish stops at a bad event, and says where to go on": publishStopsAtABadEvent,
		"publish doubles nothing when answers are lost":         publishDoublesNothing,
		"publish sends a pipe's events as they come":            publishStreams,
		"listen verifies, forwards and removes itself":          listenForwards,
		"listen pulls through an outage":                        listenPulls,
		"listen receives where it cannot pull":                  listenFallsBack,
		"settings are given, shown and removed":                 settingsComeAndGo,
		"bad settings are refused, and no secret is shown":      badSettingsAreRefused,
		"certificates are not dropped unasked":                  certificatesAreNotDroppedUnasked,
		"a delivery is pulled, resent and cancelled":            pullAckResendAndCancel,
		"a receiver's answer cannot control the terminal":       responsesStayText,
		"workspaces and keys":                                   manageWorkspacesAndKeys,
		"signing keys are imported, rotated and deleted":        manageSigningKeys,
		"named keys have a role, an expiry and a trail":         manageNamedKeys,
		"event types are synced from a folder":                  syncEventTypes,
		"status shows a viewer the workspaces in trouble":       statusShowsTrouble,
		"events and a workspace are erased":                     eraseEventsAndAWorkspace,
		"an export brings an erased workspace back":             exportEraseAndImport,
		"audit shows who changed a URL":                         readTheAuditTrail,
		"a subscription is made, rotated and recovered":         manageASubscription,
		"import checks the whole file first":                    importChecksFirst,
		"customers' text cannot control the terminal":           textStaysText,
		"failures have their exit codes and say what to do":     failuresHaveCodes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(s.in(t))
		})
	}
}
