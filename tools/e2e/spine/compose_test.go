package spine

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/compose-spec/compose-go/v2/graph"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const repository = "../../.."

func TestComposePublishesPortsOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	project := loadCompose(t, nil)

	require.NotEmpty(t, project.Services["gateway"].Ports)
	for name, service := range project.Services {
		assert.Empty(t, service.NetworkMode, name)
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
			assert.Equal(t, fmt.Sprintf(":%d", port.Target), *service.Environment["POSTRIDER_LISTEN"], name)
		}
	}
}

func TestComposeGivesTheServicesTheStoresCredentials(t *testing.T) {
	t.Parallel()
	for _, variables := range []types.Mapping{nil, {"POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two"}} {
		services := loadCompose(t, variables).Services
		postgres, redis, dispatcher := services["postgres"].Environment, services["redis"], services["dispatcher"].Environment

		assert.Contains(t, *dispatcher["POSTRIDER_POSTGRES_URL"],
			fmt.Sprintf("//%s:%s@postgres:5432/%s?", *postgres["POSTGRES_USER"], *postgres["POSTGRES_PASSWORD"], *postgres["POSTGRES_DB"]))
		password := redis.Command[slices.Index(redis.Command, "--requirepass")+1]
		assert.Contains(t, *dispatcher["POSTRIDER_REDIS_URL"], ":"+password+"@redis:6379/")
		assert.Equal(t, password, *redis.Environment["REDISCLI_AUTH"])
	}
}

func TestComposeServicesDeliverAnEventAndStopOnSIGTERM(t *testing.T) {
	t.Parallel()
	project := loadCompose(t, types.Mapping{"POSTRIDER_ALLOW": "127.0.0.0/8"})
	services := ownServices(t, project)
	require.Len(t, services, 5)
	host := newComposeHost(t, services)

	var running []*exec.Cmd
	for _, service := range services {
		require.Equal(t, "CMD", service.HealthCheck.Test[0], "the image has no shell")
		healthy := func() error {
			if output, err := host.command(service, service.HealthCheck.Test[1:]).CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w: %s", service.Name, err, output)
			}
			return nil
		}
		running = append(running, host.start(service))
		rig.Await(t, healthy)
	}

	operatorKey := *project.Services["subscriptions"].Environment["POSTRIDER_OPERATOR_KEY"]
	pr := rig.Attach(t, "http://"+host.addresses["gateway:8080"], operatorKey)
	ws, rx := pr.Workspace(rig.JSON{"profile": "standard"}), pr.Receiver()
	webhook := ws.Subscribe(rx.URL)
	ws.AwaitDelivery(ws.Publish(`{"total": 12}`), "delivered")
	assert.NoError(t, rx.Await(1)[0].Verify(webhook.Secret))
	ws.AwaitTotals(rig.JSON{"delivered": 1})

	for i, service := range slices.Backward(services) {
		require.NoError(t, running[i].Process.Signal(syscall.SIGTERM))
		require.NoError(t, running[i].Wait(), service.Name)
		assert.NotContains(t, fmt.Sprint(running[i].Stderr), `"level":"error"`, service.Name)
		assert.Error(t, host.command(service, service.HealthCheck.Test[1:]).Run(), "%s is healthy while stopped", service.Name)
	}
}

func loadCompose(t *testing.T, variables types.Mapping) *types.Project {
	t.Helper()
	project, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{
		WorkingDir:  repository,
		ConfigFiles: types.ToConfigFiles([]string{filepath.Join(repository, "docker-compose.yml")}),
		Environment: variables,
	})
	require.NoError(t, err)
	return project
}

// ownServices returns the services built from this repository, in the order that Compose starts them.
func ownServices(t *testing.T, project *types.Project) (services []types.ServiceConfig) {
	t.Helper()
	require.NoError(t, graph.InDependencyOrder(t.Context(), project, func(_ context.Context, _ string, service types.ServiceConfig) error {
		if service.Build != nil {
			services = append(services, service)
		}
		return nil
	}, graph.WithMaxConcurrency(1)))
	return services
}

// composeHost stands in for the Docker engine: a folder is the image, and loopback the network.
type composeHost struct {
	t   *testing.T
	bin string
	// addresses and stores map a host and port in the file to a loopback address or a store's URL.
	addresses, stores map[string]string
	// reserved keeps a service's port from other tests until it starts.
	reserved map[string]net.Listener
}

func newComposeHost(t *testing.T, services []types.ServiceConfig) *composeHost {
	t.Helper()
	redis, err := localstore.StartRedis(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, redis.Stop()) })
	h := &composeHost{
		t:         t,
		bin:       t.TempDir(),
		addresses: map[string]string{},
		stores:    map[string]string{"postgres:5432": rig.PostgresURL(t), "redis:6379": redis.URL},
		reserved:  map[string]net.Listener{},
	}

	build := exec.CommandContext(t.Context(), "go", "build", "-o", h.bin)
	build.Dir = repository
	for _, service := range services {
		build.Args = append(build.Args, fmt.Sprintf("./%[1]s/cmd/%[1]s", service.Command[0]))
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		h.reserved[service.Name] = listener
		h.addresses[service.Name+*service.Environment["POSTRIDER_LISTEN"]] = listener.Addr().String()
	}
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return h
}

func (h *composeHost) start(service types.ServiceConfig) *exec.Cmd {
	h.t.Helper()
	process := h.command(service, service.Command)
	process.Stderr = new(strings.Builder)
	require.NoError(h.t, h.reserved[service.Name].Close())
	require.NoError(h.t, process.Start())
	h.t.Cleanup(func() {
		_ = process.Wait() // If it still ran, the test's context has killed it.
		if h.t.Failed() {
			h.t.Logf("%s:\n%s", service.Name, process.Stderr)
		}
	})
	return process
}

func (h *composeHost) command(service types.ServiceConfig, args []string) *exec.Cmd {
	h.t.Helper()
	command := exec.CommandContext(h.t.Context(), filepath.Join(h.bin, args[0]), args[1:]...)
	for name, value := range service.Environment {
		command.Env = append(command.Env, name+"="+h.rewrite(service, name, *value))
	}
	return command
}

// rewrite fails on an address at which nothing in the file listens.
func (h *composeHost) rewrite(service types.ServiceConfig, name, value string) string {
	h.t.Helper()
	switch {
	case strings.HasSuffix(name, "_LISTEN"):
		return h.addresses[service.Name+value]
	case strings.HasSuffix(name, "_ADDR"):
		require.Contains(h.t, h.addresses, value, "%s of %s", name, service.Name)
		return h.addresses[value]
	case strings.HasSuffix(name, "_URL"):
		u, err := url.Parse(value)
		require.NoError(h.t, err)
		require.Contains(h.t, h.stores, u.Host, "%s of %s", name, service.Name)
		return h.stores[u.Host]
	default:
		return value
	}
}
