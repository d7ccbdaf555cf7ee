package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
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

// Launch describes a Child.
type Launch struct {
	// Binary is the postrider command.
	Binary   string
	Dir      string
	Separate bool
	// Environ holds its only settings, as NAME=value.
	Environ []string
	Log     io.Writer
}

// Spawn runs the dev command on a free port, and waits until it is ready.
func Spawn(ctx context.Context, l Launch) (*Child, error) {
	cmd := stack.Command(l.Binary, l.Environ, "dev", "--data", l.Dir, "--listen", stack.AnyPort, fmt.Sprint("--separate=", l.Separate))
	cmd.Stderr = l.Log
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
		if info, err := ReadInfo(l.Dir); err == nil && info.PID == c.process.Pid {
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
