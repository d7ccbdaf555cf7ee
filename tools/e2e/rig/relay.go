package rig

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/internal/relay"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

var buildCommand = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(run.dir, "bin", "postrider")
	// With the flag that built this test, every dependency is in the build cache already.
	info, _ := debug.ReadBuildInfo()
	race := fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", race, "-o", binary, "github.com/postrider-dev/postrider/tools/cmd/postrider")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build postrider: %w\n%s", err, output)
	}
	return binary, nil
})

// Process is a program that a test has started.
type Process struct {
	t   *testing.T
	cmd *exec.Cmd
	log string
}

// BuiltCommand returns the path of the postrider command, which is built once for all the tests.
func BuiltCommand(t *testing.T) string {
	t.Helper()
	binary, err := buildCommand()
	require.NoError(t, err)
	return binary
}

// StartProcess starts cmd. Unless it has ended by then, it gets SIGTERM when the test ends, and must exit with 0.
func StartProcess(t *testing.T, cmd *exec.Cmd) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	p := &Process{t: t, cmd: cmd, log: log.Name()}
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			p.Signal(syscall.SIGCONT)
			p.Signal(syscall.SIGTERM)
			assert.Zero(t, p.Wait())
		}
		assert.NotContains(t, p.Output(), "DATA RACE")
		if output := p.Output(); t.Failed() {
			t.Logf("the output of %.100s ends:\n%s", cmd, output[max(len(output)-2000, 0):])
		}
	})
	return p
}

// Signal sends a signal to the process.
func (p *Process) Signal(signal os.Signal) { assert.NoError(p.t, p.cmd.Process.Signal(signal)) }

// Wait returns the exit code, which is -1 after a kill.
func (p *Process) Wait() int {
	_ = p.cmd.Wait() // the exit code tells
	return p.cmd.ProcessState.ExitCode()
}

// Kill is kill -9. It fails the test if the process had ended by itself.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	assert.Equal(p.t, -1, p.Wait())
}

// Output returns what the process has printed so far.
func (p *Process) Output() string {
	output, err := os.ReadFile(p.log)
	assert.NoError(p.t, err)
	return string(output)
}

// Prints waits for output that matches a pattern, and returns its last group.
func (p *Process) Prints(pattern string) string {
	p.t.Helper()
	var found []string
	Await(p.t, func() error {
		if found = regexp.MustCompile(pattern).FindStringSubmatch(p.Output()); found == nil {
			return errors.New("nothing matches " + pattern)
		}
		return nil
	})
	return found[len(found)-1]
}

// Outbox is a company's database with the relay's table.
type Outbox struct {
	DB  *sql.DB
	URL string
	// Gateway and Key are where its relays publish, and with which publisher key.
	Gateway, Key string

	t *testing.T
}

// Outbox creates the table in a database.
func (r *Rig) Outbox(databaseURL string) *Outbox {
	r.t.Helper()
	db, err := sql.Open("postgres", databaseURL)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, db.Close()) })
	o := &Outbox{DB: db, URL: databaseURL, Gateway: r.Operator.url, Key: r.Publisher().Key(), t: r.t}
	o.Exec(relay.Schema)
	return o
}

// Relay starts a relay. The settings, as NAME=value, replace the usual ones.
func (o *Outbox) Relay(settings ...string) *Process {
	o.t.Helper()
	usual := []string{"POSTRIDER_URL=" + o.Gateway, "POSTRIDER_KEY=" + o.Key, "POSTRIDER_RELAY_POSTGRES_URL=" + o.URL}
	return StartProcess(o.t, stack.Command(BuiltCommand(o.t), append(usual, settings...), "relay"))
}

// Exec runs a statement, and commits it.
func (o *Outbox) Exec(statement string, args ...any) {
	o.t.Helper()
	_, err := o.DB.ExecContext(o.t.Context(), statement, args...)
	require.NoError(o.t, err)
}

// AwaitRows waits until the table has exactly so many rows of each kind.
func (o *Outbox) AwaitRows(waiting, setAside int) {
	o.t.Helper()
	Await(o.t, func() error {
		var all, withError int
		if err := o.DB.QueryRowContext(o.t.Context(), `SELECT count(*), count(error) FROM postrider_outbox`).Scan(&all, &withError); err != nil {
			return err
		}
		if all-withError != waiting || withError != setAside {
			return fmt.Errorf("%d rows wait and %d are set aside, not %d and %d", all-withError, withError, waiting, setAside)
		}
		return nil
	})
}
