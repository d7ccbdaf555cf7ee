package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	audit "github.com/postrider-dev/postrider/audit-svc"
	dispatcher "github.com/postrider-dev/postrider/dispatcher-svc"
	"github.com/postrider-dev/postrider/gateway"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/service"
	matcher "github.com/postrider-dev/postrider/matcher-svc"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
)

const probeInterval = 20 * time.Millisecond

// instance is one service of a stack. It keeps its address from one run to the next.
type instance struct {
	name    string
	address string
	run     runFunc
	probe   func(ctx context.Context, address string, tls service.TLS) error
	tls     service.TLS

	listener net.Listener
	stopRun  func() error // ends the current run and waits for it; nil when there is none
	// holders are the connections that keep the port while the service is down.
	holders []net.Conn
}

// service is the name without the number of the replica.
func (inst *instance) service() string {
	name, _, _ := strings.Cut(inst.name, "-")
	return name
}

func (inst *instance) bind() error {
	listener, err := net.Listen("tcp", inst.address)
	if err != nil {
		return fmt.Errorf("%s: %w", inst.name, err)
	}
	chosen := inst.address == AnyPort
	inst.listener, inst.address = listener, listener.Addr().String()
	if chosen {
		return inst.holdPort()
	}
	return nil
}

// holdPort connects to the new listener. While that connection is open, the
// system gives its port to no other program that asks for any, though we can listen there again.
func (inst *instance) holdPort() error {
	dialled, err := net.Dial("tcp", inst.address)
	if err != nil {
		return fmt.Errorf("%s: %w", inst.name, err)
	}
	inst.holders = append(inst.holders, dialled)
	for {
		accepted, err := inst.listener.Accept()
		if err != nil {
			return fmt.Errorf("%s: %w", inst.name, err)
		}
		if accepted.RemoteAddr().String() == dialled.LocalAddr().String() {
			inst.holders = append(inst.holders, accepted)
			return nil
		}
		_ = accepted.Close() // a client of the port's last owner
	}
}

func (inst *instance) releasePort() {
	for _, conn := range inst.holders {
		_ = conn.Close()
	}
	inst.holders = nil
}

// launch runs a bound instance, and calls fail if it ends before it is stopped.
func (inst *instance) launch(o Options, variables map[string]string, telemetry *service.Telemetry, fail func(error)) {
	ctx, cancel := context.WithCancel(context.Background())
	env := telemetry.Equip(inst.name, service.Env{Log: o.Log.Named(inst.name), Now: o.Now, Listener: inst.listener})
	stopped := make(chan error, 1)
	go func() {
		defer close(stopped)
		switch err := inst.run(ctx, variables, env); {
		case ctx.Err() == nil && err == nil:
			fail(fmt.Errorf("%s ended by itself", inst.name))
		case ctx.Err() == nil:
			fail(fmt.Errorf("%s: %w", inst.name, err))
		case err != nil && !errors.Is(err, context.Canceled):
			stopped <- fmt.Errorf("stop %s: %w", inst.name, err)
		}
	}()
	inst.stopRun = func() error {
		cancel()
		return <-stopped
	}
}

func (inst *instance) awaitReady(ctx context.Context) error {
	for {
		err := inst.probe(ctx, inst.address, inst.tls)
		if err == nil {
			return nil
		}
		if !loop.Sleep(ctx, probeInterval) {
			return fmt.Errorf("wait for %s: %w (%w)", inst.name, ctx.Err(), err)
		}
	}
}

// stop ends the run, if there is one, and stops listening.
func (inst *instance) stop() (err error) {
	if inst.stopRun != nil {
		err = inst.stopRun()
	}
	if inst.listener != nil {
		_ = inst.listener.Close() // a service that got as far as serving has closed it
	}
	inst.stopRun, inst.listener = nil, nil
	return err
}

// The names that Restart takes. Further replicas are "dispatcher-2" and so on.
const (
	Subscriptions = "subscriptions"
	Matcher       = "matcher"
	Dispatcher    = "dispatcher"
	Audit         = "audit"
	Gateway       = "gateway"
)

type runFunc func(ctx context.Context, variables map[string]string, env service.Env) error

// newInstances lists the services in starting order: each calls only those before it.
func newInstances(o Options) []*instance {
	backend := func(name string, run runFunc) *instance {
		return &instance{name: name, address: AnyPort, run: run, probe: service.ProbeGRPC}
	}
	runSubscriptions := withSettings(func(ctx context.Context, cfg subscriptions.Config, env service.Env) error {
		cfg.Resolver = o.Resolver
		return subscriptions.Run(ctx, cfg, env)
	})
	runDispatcher := withSettings(func(ctx context.Context, cfg dispatcher.Config, env service.Env) error {
		cfg.Resolver, cfg.Dial, cfg.Roots = o.Resolver, o.Dial, o.Roots
		return dispatcher.Run(ctx, cfg, env)
	})

	all := []*instance{
		backend(Subscriptions, runSubscriptions),
		backend(Matcher, withSettings(matcher.Run)),
		backend(Dispatcher, runDispatcher),
	}
	for replica := 2; replica <= o.Dispatchers; replica++ {
		all = append(all, backend(fmt.Sprintf("%s-%d", Dispatcher, replica), runDispatcher))
	}
	all = append(all,
		backend(Audit, withSettings(audit.Run)),
		&instance{name: Gateway, address: o.Listen, run: withSettings(gateway.Run), probe: gateway.Probe},
	)
	if o.Binary != "" {
		for _, inst := range all {
			inst.run = asProcess(o.Binary, inst.service())
		}
	}
	return all
}

// withSettings reads a service's settings the way its own binary does, so the defaults are the same.
func withSettings[Config any](run func(context.Context, Config, service.Env) error) runFunc {
	return func(ctx context.Context, variables map[string]string, env service.Env) error {
		cfg, err := service.ParseSettings[Config](variables)
		if err != nil {
			return err
		}
		return run(ctx, cfg, env)
	}
}
