package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const readyPoll = 20 * time.Millisecond

// Child is a `postrider dev` in a process of its own.
type Child struct {
	Info

	process *os.Process
	done    chan struct{}
	err     error // set before done is closed
}

// Spawn runs binary's dev command on a free port, with the default settings
// whatever this process's environment says, and waits until it is ready.
func Spawn(ctx context.Context, binary, dir string, log io.Writer) (*Child, error) {
	cmd := exec.Command(binary, "dev", "--data", dir, "--listen", stack.AnyPort)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "POSTRIDER_") })
	cmd.Stderr = log
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &Child{process: cmd.Process, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		if err := cmd.Wait(); err != nil {
			c.err = fmt.Errorf("postrider dev: %w", err)
		}
	}()

	for {
		if info, err := ReadInfo(dir); err == nil && info.PID == c.process.Pid {
			c.Info = info
			return c, nil
		}
		select {
		case <-c.done:
			return nil, errors.Join(errors.New("postrider dev exited before it was ready"), c.err)
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), c.Stop())
		case <-time.After(readyPoll):
		}
	}
}

// Done is closed once the process has exited.
func (c *Child) Done() <-chan struct{} { return c.done }

// Stop ends the process gracefully and waits for it. It may be called more than once.
func (c *Child) Stop() error {
	if err := c.process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-c.done
	return c.err
}
