// Package stack runs the five services in this process or as child processes. Either
// way they talk to each other over gRPC, on loopback.
package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/postrider-dev/postrider/internal/service"
)

// readyTimeout bounds the wait for one service, migrations included.
const readyTimeout = 2 * time.Minute

var errStopped = errors.New("the stack is stopped")

// Stack is a running Postrider.
type Stack struct {
	// URL is the gateway's, without a trailing slash.
	URL   string
	Addrs Addrs
	// Telemetry is shared by the services, unless they run as processes.
	Telemetry *service.Telemetry

	options   Options
	variables map[string]string
	instances []*instance

	// healthy ends with the first failure of a service as its cause.
	healthy context.Context
	fail    context.CancelCauseFunc

	mu      sync.Mutex // guards stopped and the instances' runs
	stopped bool
}

// Addrs are the gRPC addresses. Dispatcher is the first replica's.
type Addrs struct {
	Subscriptions string `json:"subscriptions"`
	Matcher       string `json:"matcher"`
	Dispatcher    string `json:"dispatcher"`
	Audit         string `json:"audit"`
}

// Start returns once the gateway is ready. The context bounds only the start;
// the services run until Stop.
func Start(ctx context.Context, options Options) (_ *Stack, err error) {
	s := &Stack{options: options.withDefaults()}
	if s.Telemetry, err = service.StartTelemetry(ctx, s.options.environment(Addrs{}), s.options.Log); err != nil {
		return nil, err
	}
	s.instances = newInstances(s.options)
	s.healthy, s.fail = context.WithCancelCause(context.Background())
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.stopInstances())
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context) error {
	tls, err := service.ParseSettings[service.TLS](s.options.environment(Addrs{}))
	if err != nil {
		return err
	}
	addresses := map[string]string{}
	for _, inst := range s.instances {
		inst.tls = tls
		if err := inst.bind(); err != nil {
			return err
		}
		addresses[inst.name] = inst.address
	}
	s.URL = "http://" + addresses[Gateway]
	if tls.CertFile != "" {
		s.URL = "https://" + addresses[Gateway]
	}
	s.Addrs = Addrs{
		Subscriptions: addresses[Subscriptions],
		Matcher:       addresses[Matcher],
		Dispatcher:    addresses[Dispatcher],
		Audit:         addresses[Audit],
	}
	s.variables = s.options.environment(s.Addrs)

	for _, inst := range s.instances {
		if err := s.launchAndWait(ctx, inst); err != nil {
			return err
		}
	}
	return nil
}

// launchAndWait launches a bound instance and waits until it serves or any service fails.
func (s *Stack) launchAndWait(ctx context.Context, inst *instance) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	defer context.AfterFunc(s.healthy, cancel)()

	inst.launch(s.options, s.variablesOf(inst.service()), s.Telemetry, s.fail)
	err := inst.awaitReady(ctx)
	if failure := context.Cause(s.healthy); failure != nil {
		return failure
	}
	return err
}

// Environ returns the settings with which a service's own binary joins the stack, as NAME=value.
func (s *Stack) Environ(service string) []string { return environ(s.variablesOf(service)) }

func (s *Stack) variablesOf(service string) map[string]string {
	variables := maps.Clone(s.variables)
	if url, own := s.options.OwnPostgresURLs[service]; own {
		variables["POSTRIDER_POSTGRES_URL"] = url
	}
	return variables
}

// Set changes a setting for the services that start from now on.
func (s *Stack) Set(name, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.variables = maps.Clone(s.variables)
	s.variables[name] = value
}

// Done is closed when a service fails. Stop then returns the reason.
func (s *Stack) Done() <-chan struct{} { return s.healthy.Done() }

// Stop stops the services in reverse starting order, and waits for each. It may be called more than once.
func (s *Stack) Stop() error {
	err := s.stopInstances()
	return errors.Join(context.Cause(s.healthy), err)
}

func (s *Stack) stopInstances() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	var errs []error
	for _, inst := range slices.Backward(s.instances) {
		errs = append(errs, inst.stop())
		inst.releasePort()
	}
	s.Telemetry.Stop()
	return errors.Join(errs...)
}

// Restart stops one service, calls between unless it is nil, and starts the
// service again on the same address. It returns once the gateway is ready, or,
// while another service is down, once this one serves.
func (s *Stack) Restart(name string, between func()) error {
	i := slices.IndexFunc(s.instances, func(inst *instance) bool { return inst.name == name })
	if i < 0 {
		return fmt.Errorf("no service is named %q", name)
	}
	s.mu.Lock()
	err := s.instances[i].stop()
	s.mu.Unlock()
	if err != nil {
		return err
	}
	if between != nil {
		between()
	}
	return s.startAgain(s.instances[i])
}

func (s *Stack) startAgain(inst *instance) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errStopped
	}
	if err := inst.bind(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.healthy, readyTimeout)
	defer cancel()
	if err := s.launchAndWait(ctx, inst); err != nil {
		return err
	}
	if slices.ContainsFunc(s.instances, func(other *instance) bool { return other.stopRun == nil }) {
		return nil
	}
	// The gateway's connections take a moment to find the service again.
	return s.instances[len(s.instances)-1].awaitReady(ctx)
}
