package rig

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/internal/storetest"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

//go:embed profiles.yaml
var quickProfiles string

// Settings are what a private Postrider does differently from the shared one.
type Settings struct {
	// Allow is loopback by default. "none" gives the production rule.
	Allow string
	// Config replaces profiles.yaml as the operator's file.
	Config string
	// Variables are further POSTRIDER_* settings.
	Variables map[string]string
	// Dispatchers is the number of replicas; one by default.
	Dispatchers int
	// ExpectedErrors are the messages that may be logged at Error level.
	ExpectedErrors []string
}

// installation is the five services with their database, Redis, clock, network and log.
type installation struct {
	settings Settings
	secrets  stack.Secrets
	clock    *storetest.Clock
	network  *Network
	logs     *observer.ObservedLogs
	redis    *localstore.Server
	stack    *stack.Stack
}

func install(settings Settings) (*installation, error) {
	dir, err := os.MkdirTemp(run.dir, "stack-")
	if err != nil {
		return nil, err
	}
	configFile := filepath.Join(dir, "postrider.yaml")
	if err := os.WriteFile(configFile, []byte(cmp.Or(settings.Config, quickProfiles)), 0o600); err != nil {
		return nil, err
	}
	postgresURL, err := createDatabase()
	if err != nil {
		return nil, err
	}

	core, logs := observer.New(zap.WarnLevel)
	i := &installation{settings: settings, secrets: stack.NewSecrets(), clock: new(storetest.Clock), network: newNetwork(), logs: logs}
	if i.redis, err = localstore.StartRedis(context.Background(), dir); err != nil {
		return nil, err
	}
	i.stack, err = stack.Start(context.Background(), stack.Options{
		PostgresURL: postgresURL,
		RedisURL:    i.redis.URL,
		ConfigFile:  configFile,
		Allow:       settings.Allow,
		Secrets:     i.secrets,
		Variables:   settings.Variables,
		Dispatchers: settings.Dispatchers,
		Log:         zap.New(core),
		Now:         i.clock.Now,
		Resolver:    i.network,
		Dial:        i.network.dial,
		Roots:       trustedRoots(),
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start Postrider: %w\n%s", err, i.warnings()), i.redis.Stop())
	}
	return i, nil
}

// remove stops everything, and reports the errors that were logged unexpectedly.
func (i *installation) remove() error {
	err := errors.Join(i.stack.Stop(), i.redis.Stop())
	unexpected := i.logs.Filter(func(entry observer.LoggedEntry) bool {
		return entry.Level >= zap.ErrorLevel && !slices.Contains(i.settings.ExpectedErrors, entry.Message)
	})
	if unexpected.Len() > 0 {
		err = errors.Join(err, fmt.Errorf("%d unexpected errors were logged:\n%s", unexpected.Len(), lastLines(unexpected)))
	}
	return err
}

func (i *installation) warnings() string { return lastLines(i.logs) }

func lastLines(logs *observer.ObservedLogs) string {
	const shown = 15
	var lines strings.Builder
	entries := logs.All()
	for _, entry := range entries[max(0, len(entries)-shown):] {
		fmt.Fprintf(&lines, "%s %s: %s %v\n", entry.Level, entry.LoggerName, entry.Message, entry.ContextMap())
	}
	return lines.String()
}

// lazyInstallation is installed by the first test that asks for it.
type lazyInstallation struct {
	once      sync.Once
	installed *installation
	err       error
}

func (l *lazyInstallation) get() (*installation, error) {
	l.once.Do(func() { l.installed, l.err = install(Settings{}) })
	return l.installed, l.err
}

func (l *lazyInstallation) remove() error {
	if l.installed == nil {
		return nil
	}
	return l.installed.remove()
}
