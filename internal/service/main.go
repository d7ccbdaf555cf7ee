package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/caarlos0/env/v11"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// ProcessSettings are those that Program reads for itself.
type ProcessSettings struct {
	Listen   string        `env:"LISTEN"`
	LogLevel zapcore.Level `env:"LOG_LEVEL" envDefault:"info"`
}

// Program describes a service's binary.
type Program[Settings any] struct {
	Name string
	// DefaultListen is the address used when POSTRIDER_LISTEN is not set.
	DefaultListen string
	Run           func(ctx context.Context, cfg Settings, env Env) error
	// Probe checks the health of the instance at an address.
	Probe func(ctx context.Context, address string, serving TLS) error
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
	case len(args) == 0:
		return p.Serve(ctx)
	case len(args) == 1 && args[0] == "healthcheck":
		return p.check(ctx)
	default:
		return fmt.Errorf("usage: %s [healthcheck]; settings are %s* environment variables", p.Name, envPrefix)
	}
}

func (p Program[Settings]) check(ctx context.Context) error {
	variables := env.ToMap(os.Environ())
	process, processErr := ParseSettings[ProcessSettings](variables)
	serving, err := ParseSettings[TLS](variables)
	if err := errors.Join(processErr, err); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return p.Probe(ctx, cmp.Or(process.Listen, p.DefaultListen), serving)
}

// Serve runs the service with settings from the environment until ctx ends.
func (p Program[Settings]) Serve(ctx context.Context) error {
	variables, err := withSecretFiles[Settings](env.ToMap(os.Environ()))
	if err != nil {
		return err
	}
	process, processErr := ParseSettings[ProcessSettings](variables)
	cfg, err := ParseSettings[Settings](variables)
	if err := errors.Join(processErr, err); err != nil {
		return err
	}
	log, err := newLogger(process.LogLevel)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", cmp.Or(process.Listen, p.DefaultListen))
	if err != nil {
		return fmt.Errorf("%sLISTEN: %w", envPrefix, err)
	}
	defer listener.Close()

	ReserveHeadroom()
	log = log.Named(p.Name)
	CaptureLibraryLogs(log)
	log.Info("starting", zap.Stringer("address", listener.Addr()))
	warnOfPublicKeys(log, variables)
	telemetry, err := StartTelemetry(ctx, variables, log)
	if err != nil {
		return err
	}
	defer telemetry.Stop()
	err = p.Run(ctx, cfg, telemetry.Equip(p.Name, Env{Log: log, Now: time.Now, Listener: listener}))
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil // stopped while it was still starting
	}
	return err
}

func newLogger(level zapcore.Level) (*zap.Logger, error) {
	config := zap.NewProductionConfig()
	config.DisableStacktrace = true
	config.Level.SetLevel(level)
	if level == zapcore.DebugLevel {
		config.Sampling = nil
	}
	return config.Build()
}

// localOnly marks the keys of the compose file, which anyone can read. The second form is in base64.
var localOnly = []string{"local-only", "bG9jYWwtb25seS"}

func warnOfPublicKeys(log *zap.Logger, variables map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		isPublic := func(mark string) bool { return strings.Contains(variables[name], mark) }
		if strings.HasPrefix(name, envPrefix) && slices.ContainsFunc(localOnly, isPublic) {
			log.Warn("a setting has a public, local-only key; replace it before this holds real data", zap.String("setting", name))
		}
	}
}
