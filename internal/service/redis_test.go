package service_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/internal/storetest"
)

func openRedis(t *testing.T, cfg service.Config) redis.UniversalClient {
	t.Helper()
	client, err := cfg.OpenRedis()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

// documentedACLs returns the manual's rules for a user of Redis, and for one of the sentinels.
func documentedACLs(t *testing.T) (server, sentinel []string) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/redis.md")
	require.NoError(t, err)
	found := regexp.MustCompile("ACL SETUSER postrider ([^`]+)").FindAllStringSubmatch(string(manual), -1)
	require.Len(t, found, 2)
	return strings.Fields(found[0][1]), strings.Fields(found[1][1])
}

func setUser(t *testing.T, admin redis.UniversalClient, rules ...string) {
	t.Helper()
	require.NoError(t, admin.ACLSetUser(t.Context(), "postrider", append([]string{"reset"}, rules...)...).Err())
}

func withUser(t *testing.T, address, user, password string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	parsed.User = url.UserPassword(user, password)
	return parsed.String()
}

const noAnswer = "no answer from Redis"

// checkRedis returns the verdict of a new client. It passes over noAnswer, since a slow server gets a second at most.
func checkRedis(t *testing.T, cfg service.Config) (verdict error) {
	t.Helper()
	require.Eventually(t, func() bool {
		verdict = service.CheckRedis(t.Context(), openRedis(t, cfg))
		return verdict == nil || verdict.Error() != noAnswer
	}, time.Minute, 10*time.Millisecond, cfg.RedisURL)
	return verdict
}

func TestTheCheckNamesEachRightThatTheUserLacks(t *testing.T) {
	t.Parallel()
	address := storetest.RedisURL(t)
	admin := openRedis(t, service.Config{RedisURL: address})
	rules, _ := documentedACLs(t)
	setUser(t, admin, rules...)
	client := openRedis(t, service.Config{RedisURL: withUser(t, address, "postrider", "PASSWORD")})
	require.NoError(t, service.CheckRedis(t.Context(), client))
	assert.Empty(t, admin.Keys(t.Context(), "*").Val())

	lacking := map[string]string{
		"-@scripting":                 "the Redis user may not run EVAL",
		"resetkeys ~postrider:*":      "the Redis user may not use all keys that start with postrider",
		"resetkeys ~postrider-*":      "the Redis user may not use all keys that start with postrider",
		"resetkeys ~postrider*held:*": "the Redis user may not use all keys that start with postrider",
	}
	for _, rule := range rules {
		if command, ok := strings.CutPrefix(rule, "+"); ok {
			lacking["-"+command] = "the Redis user may not run " + strings.ToUpper(command)
		}
	}
	for change, cause := range lacking {
		setUser(t, admin, slices.Concat(rules, strings.Fields(change))...)
		assert.EqualError(t, service.CheckRedis(t.Context(), client), cause, change)
		setUser(t, admin, rules...)
		assert.NoError(t, service.CheckRedis(t.Context(), client), "after %s", change)
	}
}

func TestTheCheckNamesWhatIsWrongWithTheServer(t *testing.T) {
	t.Parallel()
	for settings, cause := range map[string]string{
		"maxmemory 1":                                   "the Redis server is out of memory",
		"min-replicas-to-write 1":                       "the Redis server has too few replicas to take writes",
		"requirepass secret":                            "the user or password for Redis is refused",
		`rename-command ZMSCORE ""`:                     "the version of Redis is older than 6.2",
		`rename-command EVAL ""`:                        "the Redis server lacks EVAL",
		"replicaof 127.0.0.1 " + runRedis(t, "port %s"): "the Redis server is a read-only replica",
	} {
		client := openRedis(t, service.Config{RedisURL: "redis://127.0.0.1:" + runRedis(t, "port %s\n"+settings)})
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.EqualError(c, service.CheckRedis(t.Context(), client), cause)
		}, time.Minute, 10*time.Millisecond, settings)
	}
}

func TestTheCheckLeavesAReplicaOnceTheNamePointsAtTheMaster(t *testing.T) {
	t.Parallel()
	master := runRedis(t, "port %s")
	var named atomic.Value
	named.Store(runRedis(t, "port %s\nreplicaof 127.0.0.1 "+master))
	client := redis.NewClient(&redis.Options{Dialer: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", named.Load()))
	}})
	defer client.Close()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.EqualError(c, service.CheckRedis(t.Context(), client), "the Redis server is a read-only replica")
	}, time.Minute, 10*time.Millisecond)

	named.Store(master)
	assert.NoError(t, service.CheckRedis(t.Context(), client))
}

func TestEveryKindOfDeploymentCanHaveAPrivateAuthority(t *testing.T) {
	t.Parallel()
	byName, namedRoot := certify(t, x509.Certificate{Subject: pkix.Name{CommonName: "name"}, DNSNames: []string{"localhost"}})
	byAddress, addressRoot := certify(t, x509.Certificate{Subject: pkix.Name{CommonName: "address"}, IPAddresses: []net.IP{{127, 0, 0, 1}}})
	roots := writeFile(t, namedRoot+addressRoot)

	single := runRedis(t, byAddress)
	sentinel := runRedis(t, byName+"tls-replication yes\nsentinel monitor main 127.0.0.1 "+single+" 1", "--sentinel")
	node := runRedis(t, byName+"tls-cluster yes\ncluster-enabled yes\ncluster-announce-ip 127.0.0.1\ncluster-port "+unusedPort(t))
	admin := openRedis(t, service.Config{RedisURL: "rediss://localhost:" + node, RedisCAFile: roots})
	require.NoError(t, admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())

	for _, address := range []string{
		"rediss://127.0.0.1:" + single,
		"rediss+sentinel://localhost:" + sentinel + "?master_name=main", // the master's certificate names its own address
		"rediss+cluster://localhost:" + node,                            // the node's names the URL's host
	} {
		client := openRedis(t, service.Config{RedisURL: address, RedisCAFile: roots})
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.NoError(c, service.CheckRedis(t.Context(), client))
		}, time.Minute, 50*time.Millisecond, address)
		assert.EqualError(t, checkRedis(t, service.Config{RedisURL: address}), "the certificate of Redis is not trusted", address)
	}
	assert.EqualError(t, checkRedis(t, service.Config{RedisURL: "rediss://localhost:" + single, RedisCAFile: roots}),
		"the certificate of Redis is not trusted")
	assert.EqualError(t, service.CheckRedis(t.Context(), openRedis(t, service.Config{RedisURL: "redis://127.0.0.1:" + single})), noAnswer)
}

func TestTheMasterAndTheSentinelsEachGetTheirPassword(t *testing.T) {
	t.Parallel()
	monitor := "port %s\nsentinel monitor main 127.0.0.1 " + runRedis(t, "port %s\nrequirepass one") + " 1\nsentinel auth-pass main one\n"
	sentinel := func(settings string) string {
		return "127.0.0.1:" + runRedis(t, monitor+settings, "--sentinel") + "?master_name=main"
	}
	open, same, other := sentinel(""), sentinel("requirepass one"), sentinel("requirepass two")
	for _, address := range []string{open + "&password=one", ":one@" + open, ":one@" + same, ":two@" + other + "&password=one"} {
		assert.NoError(t, checkRedis(t, service.Config{RedisURL: "redis+sentinel://" + address}), address)
	}
	for address, cause := range map[string]string{
		":one@" + other: "the user or password for Redis is refused",
		":two@" + other: "the user or password for Redis is refused",
		open + "2":      "the sentinels know no master of that name",
	} {
		assert.EqualError(t, checkRedis(t, service.Config{RedisURL: "redis+sentinel://" + address}), cause, address)
	}
}

func TestAMistakeInTheRedisSettingsIsNamedWithoutThePassword(t *testing.T) {
	t.Parallel()
	for cause, cfg := range map[string]service.Config{
		"is not valid":            {RedisURL: "redis+ring://:hunter2@host"},
		"redis+sentinel://":       {RedisURL: "redis+sentinel://:hunter2@host?master_name=m&addr=no-port"},
		"lacks master_name":       {RedisURL: "redis+sentinel://:hunter2@host"},
		"needs the master":        {RedisURL: "redis+sentinel://:hunter2@host?master_name=m&route_randomly=true"},
		"asks for no TLS":         {RedisURL: "redis://:hunter2@host", RedisCAFile: "ca.pem"},
		"REDIS_CA_FILE: open ca.": {RedisURL: "rediss://:hunter2@host", RedisCAFile: "ca.pem"},
	} {
		_, err := cfg.OpenRedis()
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// runRedis starts a server with settings that have a %s for its port, and returns the port.
func runRedis(t *testing.T, settings string, args ...string) string {
	t.Helper()
	port := unusedPort(t)
	config := writeFile(t, "bind 127.0.0.1\n"+fmt.Sprintf(settings, port)+"\n")
	server := exec.CommandContext(t.Context(), "redis-server", append([]string{config}, args...)...)
	server.Dir, server.Stdout, server.Stderr = filepath.Dir(config), t.Output(), t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond)
	return port
}

func unusedPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// certify signs a certificate with its own key. It returns the settings of a Redis that serves it, and its PEM form.
func certify(t *testing.T, template x509.Certificate) (settings, root string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.NotAfter = time.Now().Add(time.Hour)
	certificate, err := x509.CreateCertificate(rand.Reader, &template, &template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	root = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	return fmt.Sprintf("port 0\ntls-port %%s\ntls-auth-clients no\ntls-cert-file %[1]q\ntls-ca-cert-file %[1]q\ntls-key-file %[2]q\n",
		writeFile(t, root), writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))), root
}
