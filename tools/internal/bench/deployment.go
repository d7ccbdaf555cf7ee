package bench

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/caarlos0/env/v11"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/tools/internal/dev"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// topology says how a scenario's Postrider is run. The zero value is one dev process.
type topology struct {
	// separate runs each service as a process of its own.
	separate bool
	// forwarded does so too, and puts a forwarder with that storeDelay before Postgres and before Redis.
	forwarded  bool
	storeDelay time.Duration
}

// deployment is a running Postrider with its stores.
type deployment struct {
	url, operatorKey string
	// postgresURL bypasses the forwarder, so that the benchmark's own queries are not counted.
	postgresURL string
	// parentPID is the process whose children are the stores and any separate services.
	parentPID int
	// toPostgres and toRedis are nil unless the topology is forwarded.
	toPostgres, toRedis *forwarder

	stops []func() error // in starting order
}

// start runs launch.Binary in the given topology. Call stop even if it fails.
func (d *deployment) start(ctx context.Context, t topology, launch dev.Launch) error {
	if t.forwarded {
		return d.startForwarded(ctx, t.storeDelay, launch)
	}
	launch.Separate = t.separate
	child, err := dev.Spawn(ctx, launch)
	if err != nil {
		return err
	}
	d.stops = append(d.stops, child.Stop)
	d.url, d.operatorKey, d.postgresURL, d.parentPID = child.URL, child.OperatorKey, child.PostgresURL, child.PID
	return nil
}

// startForwarded starts the stores and the services itself, since dev connects them directly.
func (d *deployment) startForwarded(ctx context.Context, delay time.Duration, launch dev.Launch) error {
	postgres, err := localstore.StartPostgres(ctx, launch.Dir)
	if err != nil {
		return err
	}
	if d.toPostgres, err = d.forwardTo(postgres, delay); err != nil {
		return err
	}
	redis, err := localstore.StartRedis(ctx, launch.Dir)
	if err != nil {
		return err
	}
	if d.toRedis, err = d.forwardTo(redis, delay); err != nil {
		return err
	}
	secrets := stack.NewSecrets()
	services, err := stack.Start(ctx, stack.Options{
		PostgresURL: d.toPostgres.url, RedisURL: d.toRedis.url, Secrets: secrets, Binary: launch.Binary, Variables: env.ToMap(launch.Environ),
	})
	if err != nil {
		return err
	}
	d.stops = append(d.stops, services.Stop)
	d.url, d.operatorKey, d.postgresURL, d.parentPID = services.URL, secrets.OperatorKey, postgres.URL, os.Getpid()
	return nil
}

// forwardTo starts a forwarder to a store. The deployment stops both.
func (d *deployment) forwardTo(store *localstore.Server, delay time.Duration) (*forwarder, error) {
	d.stops = append(d.stops, store.Stop)
	f, err := startForwarder(store.URL, delay)
	if err == nil {
		d.stops = append(d.stops, f.stop)
	}
	return f, err
}

// stop ends whatever has started, in reverse order. It may be called more than once.
func (d *deployment) stop() error {
	var errs []error
	for _, stop := range slices.Backward(d.stops) {
		errs = append(errs, stop())
	}
	d.stops = nil
	return errors.Join(errs...)
}
