package service

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// go-redis would write plain lines among the JSON ones, about errors that it also returns.
func init() { logging.Disable() }

// errRedisURL stands in for the parser's error, which quotes the URL, password and all.
var errRedisURL = errors.New("POSTRIDER_REDIS_URL is not valid; write it as redis://:password@host:6379, " +
	"or as redis+cluster://:password@host:6379?addr=other:6379")

// OpenRedis returns a client that connects on first use. It gives up quickly,
// since everything that uses Redis has a way to go on without it.
func OpenRedis(url string) (redis.UniversalClient, error) {
	quiet := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme, cluster := strings.CutSuffix(scheme, "+cluster"); cluster {
		options, err := redis.ParseClusterURL(scheme + "://" + rest)
		if err != nil {
			return nil, errRedisURL
		}
		options.DialTimeout, options.DialerRetries = time.Second, 1
		options.ContextTimeoutEnabled, options.MaintNotificationsConfig = true, quiet
		// A dead master sends no redirection, so only a fresh look finds its successor.
		options.ClusterStateReloadInterval = 2 * time.Second
		return redis.NewClusterClient(options), nil
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, errRedisURL
	}
	options.DialTimeout, options.DialerRetries, options.MaxRetries = time.Second, 1, 1
	options.ContextTimeoutEnabled, options.MaintNotificationsConfig = true, quiet
	return redis.NewClient(options), nil
}

// CheckRedis returns nil if Redis takes writes, which one that is out of memory does not.
func CheckRedis(ctx context.Context, client redis.UniversalClient) error {
	const enoughForEveryMaster = 32
	_, err := client.Pipelined(ctx, func(all redis.Pipeliner) error {
		for n := range enoughForEveryMaster {
			all.Set(ctx, "postrider-health:"+strconv.Itoa(n), "", time.Second)
		}
		return nil
	})
	return err
}
