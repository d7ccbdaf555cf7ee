package schedule

import (
	"context"
	_ "embed"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed shared.lua
	sharedSource string
	//go:embed update.lua
	updateSource string
	//go:embed claim.lua
	claimSource string
	//go:embed check.lua
	checkSource string
)

// script runs one of the .lua files. As a function it keeps go-redis's types out of
// Schedule, where they would add seconds to compiling every package that uses one.
type script[Reply any] func(ctx context.Context, keys []string, args []any) (Reply, error)

func newScript[Reply any](client redis.Scripter, source string, read func(*redis.Cmd) (Reply, error)) script[Reply] {
	lua := redis.NewScript(sharedSource + source)
	return func(ctx context.Context, keys []string, args []any) (Reply, error) {
		return read(lua.Run(ctx, client, keys, args...))
	}
}
