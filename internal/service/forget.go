package service

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postrider-dev/postrider/internal/share"
)

// ForgetWorkspace removes what the servers keep of a workspace in Redis: its request rate, and the limits that have held it back.
func ForgetWorkspace(ctx context.Context, client redis.UniversalClient, now time.Time, workspaceID string) error {
	if err := client.Del(ctx, "postrider:rate:"+workspaceID).Err(); err != nil {
		return fmt.Errorf("forget a request rate: %w", err)
	}
	return share.ForgetHolds(ctx, client, now, workspaceID)
}
