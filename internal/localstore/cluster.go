package localstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

const (
	clusterNodes  = 6
	clusterConfig = `cluster-enabled yes
cluster-port %d
cluster-node-timeout 2000
cluster-replica-validity-factor 0
repl-diskless-sync-delay 0
masterauth %q
`
)

// RedisCluster is three masters, each with a replica.
type RedisCluster struct {
	// URL is in the form of POSTRIDER_REDIS_URL.
	URL string
	// Nodes begins with those that were masters at the start.
	Nodes []*Server
}

// StartRedisCluster starts an empty cluster in a new folder.
func StartRedisCluster(ctx context.Context, dir string) (_ *RedisCluster, err error) {
	bin, err := redisSoftware.locate(0)
	if err != nil {
		return nil, err
	}
	c, password := &RedisCluster{}, rand.Text()
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start a Redis Cluster: %w", err), c.Stop())
		}
	}()
	var addresses []string
	for n := range clusterNodes {
		f, err := claimFolder(ctx, filepath.Join(dir, strconv.Itoa(n)), "redis")
		if err != nil {
			return nil, err
		}
		node, err := serveRedis(ctx, f, bin, endpoint{Password: password}, func() string { return fmt.Sprintf(clusterConfig, freePort(), password) })
		if err != nil {
			f.release()
			return nil, err
		}
		at, _ := url.Parse(node.URL) // redisURL made it
		c.Nodes, addresses = append(c.Nodes, node), append(addresses, at.Host)
	}

	create := exec.CommandContext(ctx, filepath.Join(bin, "redis-cli"), append([]string{"--cluster-replicas", "1", "--cluster-yes", "--cluster", "create"}, addresses...)...)
	create.Env = append(os.Environ(), "REDISCLI_AUTH="+password)
	if output, err := create.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("redis-cli: %w: %s", err, output)
	}
	c.URL = (&url.URL{
		Scheme: "redis+cluster", User: url.UserPassword("default", password), Host: addresses[0], RawQuery: url.Values{"addr": addresses[1:]}.Encode(),
	}).String()
	return c, nil
}

// freePort returns zero if there is none, which Redis then reports.
func freePort() int {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return 0
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// Stop stops every node.
func (c *RedisCluster) Stop() error {
	var errs []error
	for _, node := range c.Nodes {
		errs = append(errs, node.Stop())
	}
	return errors.Join(errs...)
}
