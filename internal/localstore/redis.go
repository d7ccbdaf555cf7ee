package localstore

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
)

const redisConfig = `bind %s
port %d
requirepass %q
save ""
appendonly no
`

// StartRedis starts an empty Redis without persistence; dir holds only its log,
// port and password. The context bounds only the start; the server runs until Stop.
func StartRedis(ctx context.Context, dir string) (*Server, error) {
	f, err := claimFolder(ctx, dir, "redis")
	if err != nil {
		return nil, fmt.Errorf("start Redis: %w", err)
	}
	server, err := startRedis(ctx, f)
	if err != nil {
		f.release()
		return nil, fmt.Errorf("start Redis: %w", err)
	}
	return server, nil
}

func startRedis(ctx context.Context, f *folder) (*Server, error) {
	bin, err := redisSoftware.locate(0)
	if err != nil {
		return nil, err
	}
	at, err := loadEndpoint(f)
	if err != nil {
		return nil, err
	}
	return serveRedis(ctx, f, bin, at, func() string { return "" })
}

// serveRedis asks for more settings at each try.
func serveRedis(ctx context.Context, f *folder, bin string, at endpoint, more func() string) (*Server, error) {
	return serve(ctx, f, at, func(at endpoint) *exec.Cmd {
		// Settings go through stdin, because other users can read a command line.
		cmd := newCommand(filepath.Join(bin, "redis-server"), "-")
		cmd.Stdin = strings.NewReader(fmt.Sprintf(redisConfig, loopback, at.Port, at.Password) + more())
		cmd.Dir = f.dir
		return cmd
	}, redisURL)
}

func redisURL(at endpoint) string {
	u := url.URL{Scheme: "redis", User: url.UserPassword("default", at.Password), Host: at.address(), Path: "/0"}
	return u.String()
}
