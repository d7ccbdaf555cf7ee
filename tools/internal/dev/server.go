package dev

import (
	"context"
	"errors"
	"fmt"
	"os"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// server holds the parts that have started; the others are nil.
type server struct {
	options  Options
	redis    *localstore.Server
	postgres *localstore.Server
	stack    *stack.Stack
}

func (s *server) start(ctx context.Context) (info Info, err error) {
	o := s.options
	// Redis goes first: it starts at once, and its lock keeps a second dev out of the folder.
	if s.redis, err = localstore.StartRedis(ctx, o.Dir); err != nil {
		return Info{}, err
	}
	if err := checkFree(o.Listen); err != nil {
		return Info{}, err
	}
	keys, err := loadKeys(o.Dir)
	if err != nil {
		return Info{}, err
	}
	if s.postgres, err = localstore.StartPostgres(ctx, o.Dir); err != nil {
		return Info{}, err
	}
	s.stack, err = stack.Start(ctx, stack.Options{
		PostgresURL: s.postgres.URL,
		RedisURL:    s.redis.URL,
		Secrets:     keys.Secrets,
		Listen:      o.Listen,
		ConfigFile:  o.ConfigFile,
		Allow:       o.Allow,
		Binary:      o.Binary,
		Variables:   o.Variables,
		Log:         o.Log,
	})
	if err != nil {
		return Info{}, err
	}
	if keys.APIKey, err = ensureWorkspace(ctx, s.stack.URL, keys); err != nil {
		return Info{}, fmt.Errorf("prepare the default workspace: %w", err)
	}
	if err := keys.save(o.Dir); err != nil {
		return Info{}, err
	}
	info = Info{
		URL:         s.stack.URL,
		OperatorKey: keys.OperatorKey,
		WorkspaceID: workspaceID,
		APIKey:      keys.APIKey,
		PostgresURL: s.postgres.URL,
		RedisURL:    s.redis.URL,
		GRPC:        s.stack.Addrs,
		PID:         os.Getpid(),
	}
	return info, writePrivate(InfoPath(o.Dir), info)
}

// supervise returns nil when ctx ends, and an error when a service or a store has exited
// and cannot be restarted. stop returns the reason for that exit.
func (s *server) supervise(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.stack.Done():
			return errors.New("a service failed")
		case <-s.postgres.Done():
			return errors.New("the private Postgres exited")
		case <-s.redis.Done():
			// Redis holds only the schedule, which the dispatcher rebuilds.
			if err := s.restartRedis(context.WithoutCancel(ctx)); err != nil {
				return fmt.Errorf("the private Redis exited: %w", err)
			}
		}
	}
}

func (s *server) restartRedis(ctx context.Context) (err error) {
	dead := s.redis
	s.options.Log.Warn("Redis exited; starting it again", zap.Error(dead.Stop()))
	if s.redis, err = localstore.StartRedis(ctx, s.options.Dir); err != nil {
		return err
	}
	if s.redis.URL != dead.URL {
		return errors.New("another program took its port")
	}
	return nil
}

// stop ends the services first, so that they can record what they have done.
func (s *server) stop() error {
	var errs []error
	if s.stack != nil {
		errs = append(errs, s.stack.Stop())
	}
	for _, store := range []*localstore.Server{s.postgres, s.redis} {
		if store != nil {
			errs = append(errs, store.Stop())
		}
	}
	return errors.Join(errs...)
}
