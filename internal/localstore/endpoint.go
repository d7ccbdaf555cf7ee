package localstore

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
)

const loopback = "127.0.0.1"

// endpoint is kept in the folder, so that a server's URL survives a restart.
type endpoint struct {
	Port     int    `json:"port"`
	Password string `json:"password"`
}

func (e *endpoint) address() string { return net.JoinHostPort(loopback, strconv.Itoa(e.Port)) }

// loadEndpoint returns the saved endpoint, or a new password and no port yet.
func loadEndpoint(f *folder) (endpoint, error) {
	saved, err := os.ReadFile(f.file("json"))
	if errors.Is(err, fs.ErrNotExist) {
		return endpoint{Password: rand.Text()}, nil
	}
	if err != nil {
		return endpoint{}, err
	}
	var e endpoint
	if err := json.Unmarshal(saved, &e); err != nil {
		return endpoint{}, fmt.Errorf("read %s: %w", f.file("json"), err)
	}
	if e.Password == "" {
		return endpoint{}, fmt.Errorf("read %s: it holds no password", f.file("json"))
	}
	return e, nil
}

// reserve keeps the port if it is free, picks another if not, and saves the result.
func (e *endpoint) reserve(ctx context.Context, f *folder) error {
	var config net.ListenConfig
	listener, err := config.Listen(ctx, "tcp", e.address())
	if err != nil {
		listener, err = config.Listen(ctx, "tcp", net.JoinHostPort(loopback, "0"))
	}
	if err != nil {
		return fmt.Errorf("find a free port: %w", err)
	}
	e.Port = listener.Addr().(*net.TCPAddr).Port
	if err := listener.Close(); err != nil {
		return err
	}
	return e.save(f)
}

func (e *endpoint) save(f *folder) error {
	file, err := os.OpenFile(f.file("json.new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(e), file.Sync(), file.Close()); err != nil {
		return err
	}
	return renameDurably(file.Name(), f.file("json"))
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
