package localstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const postgresRole = "postrider"

// How a new cluster's clients prove that they know the password, in the words of pg_hba.conf.
const scram, md5 = "scram-sha-256", "md5"

var postgresSettings = []string{
	"listen_addresses=" + loopback,
	"unix_socket_directories=", // a socket's path is limited to about 100 bytes
	"fsync=on",
	"synchronous_commit=on",
	"shared_buffers=256MB",
	"max_wal_size=2GB",
	"max_connections=400",
	"autovacuum_naptime=10s", // queue tables fill with dead rows quickly
	"jit=off",
	"timezone=UTC",
	"log_checkpoints=off",
}

// StartPostgres starts a Postgres that keeps its data in dir, creating both if
// need be. The context bounds only the start; the server runs until Stop.
func StartPostgres(ctx context.Context, dir string) (*Server, error) {
	return startPostgresWith(ctx, dir, scram)
}

// StartTestPostgres is StartPostgres for a throwaway server, with a cheaper check of the password.
// Under the race detector, SCRAM's rounds cost each new connection tens of milliseconds.
func StartTestPostgres(ctx context.Context, dir string) (*Server, error) {
	return startPostgresWith(ctx, dir, md5)
}

func startPostgresWith(ctx context.Context, dir, authMethod string) (*Server, error) {
	f, err := claimFolder(ctx, dir, "postgres")
	if err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	server, err := startPostgres(ctx, f, authMethod)
	if err != nil {
		f.release()
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	return server, nil
}

func startPostgres(ctx context.Context, f *folder, authMethod string) (*Server, error) {
	data := f.file("data")
	major, err := clusterVersion(data)
	if err != nil {
		return nil, err
	}
	bin, err := postgresSoftware.locate(major)
	if err != nil {
		return nil, err
	}
	postgres := filepath.Join(bin, "postgres")
	as, err := chooseAccount(f)
	if err != nil {
		return nil, err
	}
	at, err := loadEndpoint(f)
	if err != nil {
		return nil, err
	}
	if major == 0 {
		err = createCluster(ctx, f, as, bin, at, authMethod)
	} else {
		err = reopenCluster(f, as)
	}
	if err != nil {
		return nil, err
	}

	return serve(ctx, f, at, func(at endpoint) *exec.Cmd {
		args := []string{"-D", as.path(data), "-p", strconv.Itoa(at.Port)}
		for _, setting := range postgresSettings {
			args = append(args, "-c", setting)
		}
		return as.command(postgres, args...)
	}, postgresURL)
}

func postgresURL(at endpoint) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(postgresRole, at.Password),
		Host:     at.address(),
		Path:     "/postgres",
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// clusterVersion returns the major version that wrote the data, or 0 if there is none.
func clusterVersion(data string) (int, error) {
	version, err := os.ReadFile(filepath.Join(data, "PG_VERSION"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(version)))
	if err != nil {
		return 0, fmt.Errorf("read PG_VERSION in %s: %w", data, err)
	}
	return major, nil
}

// createCluster runs initdb aside and renames the result into place, so the
// data folder is either whole or absent, and its password is already saved.
func createCluster(ctx context.Context, f *folder, as account, bin string, at endpoint, authMethod string) error {
	if err := at.save(f); err != nil {
		return err
	}
	staging := f.file("init")
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if err := os.Mkdir(staging, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := os.WriteFile(filepath.Join(staging, "password"), []byte(at.Password), 0o600); err != nil {
		return err
	}
	if err := as.own(staging); err != nil {
		return err
	}

	initdb, err := startProcess(f, as.command(filepath.Join(bin, "initdb"),
		"--pgdata", filepath.Join(as.path(staging), "data"), "--encoding=UTF8", "--locale=C",
		"--username", postgresRole, "--pwfile", filepath.Join(as.path(staging), "password"), "--auth", authMethod))
	if err != nil {
		return err
	}
	if err := initdb.wait(ctx); err != nil {
		return err
	}
	return renameDurably(filepath.Join(staging, "data"), f.file("data"))
}

func reopenCluster(f *folder, as account) error {
	if _, err := os.Stat(f.file("json")); err != nil {
		return fmt.Errorf("the password for %s is lost; restore its file or move the data away: %w", f.file("data"), err)
	}
	if err := as.own(f.file("data")); err != nil {
		return err
	}
	// Postgres would trust a stale pid that now names another process. Our locks
	// show that no server of ours is left, and its shared memory check still
	// refuses to start beside one that was started by hand.
	return os.RemoveAll(filepath.Join(f.file("data"), "postmaster.pid"))
}
