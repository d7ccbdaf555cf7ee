package localstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/loop"
)

// standbyConfig replaces the settings that came with the copy, so a promoted standby waits for no standby of its own.
const standbyConfig = `primary_conninfo = '%s'
wal_retrieve_retry_interval = '500ms'
`

// StartStandby starts a streaming standby of a running Postgres, with the same password.
// Data already in dir is replaced and its port is kept, which is how a former primary
// rejoins, however it stopped. StartPostgres starts a stopped standby again as it was.
func StartStandby(ctx context.Context, dir string, upstream *Server) (*Server, error) {
	f, err := claimFolder(ctx, dir, "postgres")
	if err != nil {
		return nil, fmt.Errorf("start a standby: %w", err)
	}
	var server *Server
	if err = copyCluster(ctx, f, upstream); err == nil {
		server, err = startPostgres(ctx, f, scram)
	}
	if err != nil {
		f.release()
		return nil, fmt.Errorf("start a standby: %w", err)
	}
	return server, nil
}

func copyCluster(ctx context.Context, f *folder, upstream *Server) error {
	// Without this, a standby that has been away could find the WAL that it needs gone.
	if err := upstream.Configure(ctx, "wal_keep_size", "1GB"); err != nil {
		return err
	}
	copier := postgresSoftware
	copier.programs = []string{"postgres", "pg_basebackup"}
	bin, err := copier.locate(0)
	if err != nil {
		return err
	}
	as, err := chooseAccount(f)
	if err != nil {
		return err
	}
	at, err := loadEndpoint(f)
	if err != nil {
		return err
	}
	source, _ := url.Parse(upstream.URL) // postgresURL made it
	at.Password, _ = source.User.Password()

	staging := f.file("init")
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700), as.own(staging)); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	command := as.command(filepath.Join(bin, "pg_basebackup"), "--pgdata", as.path(staging), "--checkpoint=fast", "--no-sync", "--no-manifest",
		"--write-recovery-conf", "--host", source.Hostname(), "--port", source.Port(), "--username", postgresRole)
	command.Env = append(command.Env, "PGPASSWORD="+at.Password)
	backup, err := startProcess(f, command)
	if err != nil {
		return err
	}
	if err := backup.wait(ctx); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(staging, "postgresql.auto.conf"), fmt.Appendf(nil, standbyConfig, upstream.URL), 0o600); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(f.file("data")), at.save(f)); err != nil {
		return err
	}
	return renameDurably(staging, f.file("data"))
}

// Configure changes a setting of a Postgres, as ALTER SYSTEM and a reload do, and waits until new sessions have it.
// Write value as SHOW prints it. A setting in postgresSettings cannot be changed this way.
func (s *Server) Configure(ctx context.Context, name, value string) error {
	if err := s.exec(ctx, `ALTER SYSTEM SET `+pq.QuoteIdentifier(name)+` = `+pq.QuoteLiteral(value), `SELECT pg_reload_conf()`); err != nil {
		return fmt.Errorf("set %s: %w", name, err)
	}
	return s.await(ctx, `SELECT current_setting($1) = $2`, name, value)
}

// MakeSynchronous makes the commits of a Postgres wait for a standby, and returns once one is streaming.
// Configure undoes it, with an empty synchronous_standby_names.
func (s *Server) MakeSynchronous(ctx context.Context) error {
	if err := s.Configure(ctx, "synchronous_standby_names", "*"); err != nil {
		return err
	}
	return s.await(ctx, `SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming')`)
}

// Promote makes a standby a primary, and returns once it takes writes.
func (s *Server) Promote(ctx context.Context) error {
	if err := s.exec(ctx, `SELECT pg_promote(wait => false)`); err != nil {
		return fmt.Errorf("promote: %w", err)
	}
	return s.await(ctx, `SELECT NOT pg_is_in_recovery()`)
}

func (s *Server) exec(ctx context.Context, statements ...string) error {
	db, err := sql.Open("postgres", s.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// await repeats a query, in a new session each time, until it returns true.
func (s *Server) await(ctx context.Context, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	db, err := sql.Open("postgres", s.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxIdleConns(0)
	for {
		var done bool
		if err = db.QueryRowContext(ctx, query, args...).Scan(&done); err == nil && done {
			return nil
		}
		if err != nil || !loop.Sleep(ctx, 5*pollInterval) {
			return fmt.Errorf("wait for %s: %w", strings.TrimPrefix(query, "SELECT "), errors.Join(err, ctx.Err()))
		}
	}
}
