package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"
	"time"

	"github.com/caarlos0/env/v11"
	"go.uber.org/zap"
	"google.golang.org/grpc/health/grpc_health_v1"
)

const envPrefix = "POSTRIDER_"

// Program describes a service's binary.
type Program[Settings any] struct {
	Name string
	// DefaultListen is the address used when POSTRIDER_LISTEN is not set.
	DefaultListen string
	Run           func(ctx context.Context, cfg Settings, env Env) error
	// Probe checks the health of the instance at an address.
	Probe func(ctx context.Context, address string) error
}

// Main runs the service with settings from the environment until SIGINT or
// SIGTERM. With the argument "healthcheck" it probes a running instance instead,
// so that a container image needs no other tool.
func (p Program[Settings]) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once
	if err := p.main(ctx, os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Name, err)
		os.Exit(1)
	}
}

func (p Program[Settings]) main(ctx context.Context, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "healthcheck":
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		return p.Probe(ctx, p.address())
	case len(args) > 0:
		return fmt.Errorf("usage: %s [healthcheck]; settings are %s* environment variables", p.Name, envPrefix)
	default:
		return p.Serve(ctx)
	}
}

func (p Program[Settings]) address() string {
	return cmp.Or(os.Getenv(envPrefix+"LISTEN"), p.DefaultListen)
}

// Serve runs the service with settings from the environment until ctx ends.
func (p Program[Settings]) Serve(ctx context.Context) error {
	cfg, err := ParseSettings[Settings](env.ToMap(os.Environ()))
	if err != nil {
		return err
	}
	log, err := newLogger(cmp.Or(os.Getenv(envPrefix+"LOG_LEVEL"), "info"))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", p.address())
	if err != nil {
		return fmt.Errorf("%sLISTEN: %w", envPrefix, err)
	}
	defer listener.Close()

	ReserveHeadroom()
	log = log.Named(p.Name)
	log.Info("starting", zap.Stringer("address", listener.Addr()))
	return p.Run(ctx, cfg, Env{Log: log, Now: time.Now, Listener: listener})
}

// ParseSettings fills a service's Config from POSTRIDER_* variables and the defaults.
func ParseSettings[Settings any](variables map[string]string) (Settings, error) {
	settings, err := env.ParseAsWithOptions[Settings](env.Options{Prefix: envPrefix, Environment: variables})
	// The library names the Go field, which means nothing to an operator.
	if bad, ok := errors.AsType[env.ParseError](err); ok {
		field, _ := reflect.TypeFor[Settings]().FieldByName(bad.Name)
		variable, _, _ := strings.Cut(field.Tag.Get("env"), ",")
		return settings, fmt.Errorf("%s%s: %w", envPrefix, variable, bad.Err)
	}
	return settings, err
}

func newLogger(level string) (*zap.Logger, error) {
	config := zap.NewProductionConfig()
	config.DisableStacktrace = true
	if err := config.Level.UnmarshalText([]byte(level)); err != nil {
		return nil, fmt.Errorf("%sLOG_LEVEL: %w", envPrefix, err)
	}
	return config.Build()
}

// ProbeGRPC asks the gRPC health service at address.
func ProbeGRPC(ctx context.Context, address string) error {
	conn, err := Dial(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	if err != nil {
		return err
	}
	if reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return fmt.Errorf("the service is %s", reply.GetStatus())
	}
	return nil
}
