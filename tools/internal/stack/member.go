package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/service"
)

const probeInterval = 20 * time.Millisecond

// member is one service of a stack. It keeps its address from one run to the next.
type member struct {
	name    string
	address string
	run     runFunc
	probe   func(ctx context.Context, address string, serving service.TLS) error
	serving service.TLS

	listener net.Listener
	halt     func() error // ends the current run and waits for it; nil when there is none
}

// service is the name without the number of the replica.
func (m *member) service() string {
	name, _, _ := strings.Cut(m.name, "-")
	return name
}

func (m *member) bind() error {
	listener, err := net.Listen("tcp", m.address)
	if err != nil {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	m.listener, m.address = listener, listener.Addr().String()
	return nil
}

// launch runs a bound member, and calls fail if it ends before it is stopped.
func (m *member) launch(o Options, variables map[string]string, telemetry *service.Telemetry, fail func(error)) {
	ctx, cancel := context.WithCancel(context.Background())
	env := telemetry.Equip(m.name, service.Env{Log: o.Log.Named(m.name), Now: o.Now, Listener: m.listener})
	stopped := make(chan error, 1)
	go func() {
		defer close(stopped)
		switch err := m.run(ctx, variables, env); {
		case ctx.Err() == nil && err == nil:
			fail(fmt.Errorf("%s ended by itself", m.name))
		case ctx.Err() == nil:
			fail(fmt.Errorf("%s: %w", m.name, err))
		case err != nil && !errors.Is(err, context.Canceled):
			stopped <- fmt.Errorf("stop %s: %w", m.name, err)
		}
	}()
	m.halt = func() error {
		cancel()
		return <-stopped
	}
}

func (m *member) awaitReady(ctx context.Context) error {
	for {
		err := m.probe(ctx, m.address, m.serving)
		if err == nil {
			return nil
		}
		if !loop.Sleep(ctx, probeInterval) {
			return fmt.Errorf("wait for %s: %w (%w)", m.name, ctx.Err(), err)
		}
	}
}

// stop frees the member's address, however far it got.
func (m *member) stop() (err error) {
	if m.halt != nil {
		err = m.halt()
	}
	if m.listener != nil {
		_ = m.listener.Close() // a service that got as far as serving has closed it
	}
	m.halt, m.listener = nil, nil
	return err
}
