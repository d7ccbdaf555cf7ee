package dev

import (
	"fmt"
	"path/filepath"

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
