// Package dev runs a whole Postrider from one data folder: the five services, a
// private Postgres and Redis, and a workspace that is ready to use.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/internal/profile"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// The defaults of --data and --listen.
const (
	DefaultDir    = ".postrider"
	DefaultListen = "127.0.0.1:8080"
)

// Options are passed on to the fields of stack.Options with the same names. Dir, Listen and Log are required.
type Options struct {
	// Dir is the data folder. It is created if need be.
	Dir        string
	Listen     string
	ConfigFile string
	Allow      string
	Binary     string
	Variables  map[string]string
	Log        *zap.Logger
}

// Run starts everything, calls use, and stops everything when use returns. The
// context that use gets ends with ctx, or when Postgres or a service dies.
func Run(ctx context.Context, o Options, use func(context.Context, Info) error) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	if err := createFolder(o.Dir); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	s := &server{options: o}
	defer func() { err = errors.Join(err, s.stop()) }()

	info, err := s.start(ctx)
	if errors.Is(err, localstore.ErrInUse) {
		return fmt.Errorf("another postrider dev is using %s: stop it, or choose another folder with --data", o.Dir)
	}
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	failed := make(chan error, 1)
	go func() {
		defer cancel()
		failed <- s.supervise(ctx)
	}()
	err = use(ctx, info)
	cancel()
	if failure := <-failed; failure != nil {
		return failure
	}
	return err
}

// check finds the user's mistakes before anything slow has started.
func (o Options) check() error {
	if o.Dir == "" {
		return errors.New("--data must name a folder")
	}
	if _, _, err := net.SplitHostPort(o.Listen); err != nil {
		return fmt.Errorf("--listen must be a host and a port, such as %s: %w", DefaultListen, err)
	}
	if err := new(egress.Ranges).UnmarshalText([]byte(o.Allow)); err != nil {
		return fmt.Errorf("--allow: %w", err)
	}
	_, err := profile.Load(o.ConfigFile)
	return err
}

// createFolder keeps a new folder out of git, since it will hold keys.
func createFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o644)
}

// FreeAddress returns DefaultListen, or any port if that one is taken.
func FreeAddress() string {
	if checkFree(DefaultListen) != nil {
		return stack.AnyPort
	}
	return DefaultListen
}

func checkFree(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	return listener.Close()
}
