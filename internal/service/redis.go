package service

import (
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// OpenRedis returns a client that connects on first use. It gives up quickly,
// since everything that uses Redis has a way to go on without it.
func OpenRedis(url string) (redis.UniversalClient, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		// The parser's error quotes the URL, password and all.
		return nil, errors.New("the Redis URL is not valid; write it as redis://:password@host:6379")
	}
	options.DialTimeout, options.DialerRetries, options.MaxRetries = time.Second, 1, 1
	options.ContextTimeoutEnabled = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(options), nil
}
