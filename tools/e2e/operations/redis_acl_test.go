package operations_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/internal/storetest"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// redisRules returns the rules that a pattern finds in the manual.
func redisRules(t *testing.T, pattern string) []string {
	t.Helper()
	found := regexp.MustCompile(pattern + "([^`]+)").FindStringSubmatch(read(t, "docs/redis.md"))
	require.NotNil(t, found, pattern)
	return strings.Fields(strings.ReplaceAll(found[1], `\|`, "|"))
}

const smallestACL = "ACL SETUSER postrider "

func TestTheSmallestACLHasEveryCommandOfTheScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("../../../*/internal/*/*.lua")
	require.NoError(t, err)
	require.NotEmpty(t, scripts)
	rules := redisRules(t, smallestACL)
	for _, script := range scripts {
		source, err := os.ReadFile(script)
		require.NoError(t, err)
		for _, call := range regexp.MustCompile(`redis\.p?call\('(\w+)'`).FindAllStringSubmatch(string(source), -1) {
			assert.Contains(t, rules, "+"+strings.ToLower(call[1]), script)
		}
	}
}

func TestPostriderRunsUnderTheSmallestACL(t *testing.T) {
	t.Parallel()
	t.Run("one server", func(t *testing.T) {
		t.Parallel()
		address := storetest.RedisURL(t)
		runUnderACL(t, strings.TrimSuffix(address, "/0")+"/3", []string{address}, redisRules(t, "other than 0 \\| `"))
	})
	t.Run("a cluster", func(t *testing.T) {
		t.Parallel()
		cluster, err := localstore.StartRedisCluster(t.Context(), t.TempDir())
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, cluster.Stop()) })
		var nodes []string
		for _, node := range cluster.Nodes {
			nodes = append(nodes, node.URL)
		}
		runUnderACL(t, cluster.URL, nodes, redisRules(t, "(?s)\\| add \\|.*?Cluster \\| `"))
	})
}

func runUnderACL(t *testing.T, address string, nodes, moreRules []string) {
	var admins []redis.UniversalClient
	for _, node := range nodes {
		admin, err := service.OpenRedis(node)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, admin.Close()) })
		admins = append(admins, admin)
	}
	grant := func(rules ...string) {
		for _, admin := range admins {
			require.NoError(t, admin.ACLSetUser(t.Context(), "postrider", rules...).Err())
		}
	}
	grant(slices.Concat(redisRules(t, smallestACL), moreRules)...)
	limited, err := url.Parse(address)
	require.NoError(t, err)
	limited.User = url.UserPassword("postrider", "PASSWORD")

	secrets := stack.NewSecrets()
	running, err := stack.Start(t.Context(), stack.Options{
		PostgresURL: rig.PostgresURL(t), RedisURL: limited.String(), Secrets: secrets,
		Variables: map[string]string{"POSTRIDER_REQUEST_RATE": "1", "POSTRIDER_REQUEST_BURST": "3"},
	})
	require.NoError(t, err)
	defer func() { assert.NoError(t, running.Stop()) }()
	pr := rig.Attach(t, running.URL, secrets.OperatorKey)
	pr.Operator.Await("/readyz", rig.JSON{"status": "ok"})

	// More than one slot takes, so that some wait in the schedule.
	ws, rx := pr.Workspace(rig.JSON{"profile": "standard"}), pr.Receiver()
	ws.Subscribe(rx.URL, rig.JSON{"max_concurrency": 1})
	ws.PublishMany(50)
	rx.Await(50)

	rig.Await(t, func() error {
		answers := rig.Together(8, func(int) rig.Answer { return ws.Get("/v1/webhooks") })
		if !slices.ContainsFunc(answers, func(a rig.Answer) bool { return a.Status == http.StatusTooManyRequests }) {
			return fmt.Errorf("not limited: %s", answers[0])
		}
		return nil
	})
	awaitOnlyRateLimited(pr, ws)
	for _, admin := range admins {
		refusals, err := admin.Do(t.Context(), "acl", "log").Slice()
		require.NoError(t, err)
		assert.Empty(t, refusals)
	}

	grant("-@scripting")
	assert.Contains(t, pr.Operator.Await("/readyz", rig.JSON{"status": "degraded"}).Raw, "may not run EVAL")
	ws.Publish(`{}`)
	grant("+eval", "+evalsha")
	rx.Await(51)
	pr.Operator.Await("/readyz", rig.JSON{"status": "ok"})
}
