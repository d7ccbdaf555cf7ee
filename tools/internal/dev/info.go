package dev

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// Info is dev.json: how to reach the server that last became ready in a folder.
type Info struct {
	URL         string `json:"url"`
	OperatorKey string `json:"operator_key"`
	WorkspaceID string `json:"workspace_id"`
	APIKey      string `json:"api_key"`
	PostgresURL string `json:"postgres_url"`
	RedisURL    string `json:"redis_url"`
	// GRPC has the address of each service, for gRPC clients.
	GRPC stack.Addrs `json:"grpc"`
	// PID tells this run's file from an earlier one's.
	PID int `json:"pid"`
}

// InfoPath returns the place of dev.json in a data folder.
func InfoPath(dir string) string { return filepath.Join(dir, "dev.json") }

// ReadInfo reads a data folder's dev.json. The server may have stopped since.
func ReadInfo(dir string) (Info, error) {
	var info Info
	err := readPrivate(InfoPath(dir), &info)
	return info, err
}

// PublishCommand returns an indented shell command that publishes an event.
func (i Info) PublishCommand() string {
	return fmt.Sprintf(`  curl %s/v1/events \
    -H 'Authorization: Bearer %s' \
    -d '{"workspace_id": "%s", "type": "greeting.sent", "data": {"hello": "world"}}'`,
		i.URL, i.OperatorKey, i.WorkspaceID)
}

// ErrNotRunning means that Find found no running dev.
var ErrNotRunning = errors.New("no running postrider dev was found")

// Find returns the dev that runs in dir. Without one, it looks for DefaultDir here and in the folders above.
func Find(dir string) (Info, error) {
	if dir != "" {
		return readIfRunning(dir)
	}
	here, err := os.Getwd()
	if err != nil {
		return Info{}, err
	}
	for ; ; here = filepath.Dir(here) {
		if info, err := readIfRunning(filepath.Join(here, DefaultDir)); !errors.Is(err, ErrNotRunning) || here == filepath.Dir(here) {
			return info, err
		}
	}
}

func readIfRunning(dir string) (Info, error) {
	info, err := ReadInfo(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && errors.Is(syscall.Kill(info.PID, 0), syscall.ESRCH) {
		return Info{}, ErrNotRunning
	}
	return info, err
}
