package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/internal/storetest"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const repositoryRoot = "../.."

// loadCompose reads the file as `docker compose up` would, with only these variables set.
func loadCompose(t *testing.T, variables ...string) *types.Project {
	return loadComposeWith(t, nil, variables)
}

func loadComposeWith(t *testing.T, overrides, variables []string) *types.Project {
	files := []string{filepath.Join(repositoryRoot, "docker-compose.yml")}
	for _, name := range overrides {
		files = append(files, filepath.Join(repositoryRoot, name))
	}
	options, err := cli.NewProjectOptions(files, cli.WithEnv(variables))
	require.NoError(t, err)
	project, err := options.LoadProject(t.Context())
	require.NoError(t, err)
	return project
}

func TestComposeChecksHealthKeepsDataAndPublishesOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	project := loadCompose(t)
	assert.ElementsMatch(t, []string{"gateway", "subscriptions", "matcher", "dispatcher", "audit", "postgres", "redis"}, project.ServiceNames())
	for name, service := range project.Services {
		assert.NotNil(t, service.HealthCheck, name)
		writes := slices.ContainsFunc(service.Volumes, func(v types.ServiceVolumeConfig) bool { return !v.ReadOnly })
		assert.Equal(t, service.Build == nil, writes, "%s: the stores have volumes to write to, and only they", name)
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
			assert.Equal(t, fmt.Sprintf(":%d", port.Target), service.Environment.ToMapping()["POSTRIDER_LISTEN"], name)
		}
	}
}

// The images are not built here, since that needs a Docker engine. The file's commands,
// settings, health checks and start order are what is run.
func TestTheServicesDeliverAnEventAsComposeRunsThem(t *testing.T) {
	t.Parallel()
	project := loadCompose(t, "POSTRIDER_ALLOW="+stack.AllowLoopback)
	bin := buildServices(t, project)

	// A setting that points at another container must be one of these keys, which
	// are made from that container's own settings. It is swapped for the local value.
	postgres, redis := project.Services["postgres"].Environment.ToMapping(), project.Services["redis"].Command
	local := map[string]string{
		fmt.Sprintf("postgres://%s:%s@postgres:5432/%s?sslmode=disable", postgres["POSTGRES_USER"], postgres["POSTGRES_PASSWORD"], postgres["POSTGRES_DB"]): rig.PostgresURL(t),
		fmt.Sprintf("redis://default:%s@redis:6379/0", redis[slices.Index(redis, "--requirepass")+1]):                                                       storetest.RedisURL(t),
	}

	var started []*container
	require.NoError(t, project.ForEachService([]string{"gateway"}, func(name string, service *types.ServiceConfig) error {
		if service.Build == nil {
			return nil
		}
		settings := service.Environment.ToMapping()
		for setting, value := range settings {
			if value != "" && (strings.HasSuffix(setting, "_ADDR") || strings.HasSuffix(setting, "_URL")) {
				require.Contains(t, local, value, "%s of %s points at nothing that it depends on", setting, name)
				settings[setting] = local[value]
			}
		}
		inNetwork := name + settings["POSTRIDER_LISTEN"]
		c := startContainer(t, bin, service, settings)
		rig.Await(t, c.checkHealth)
		local[inNetwork], started = c.address(), append(started, c)
		return nil
	}))
	require.Len(t, started, 5)

	pr := rig.Attach(t, "http://"+local["gateway:8080"], *project.Services["subscriptions"].Environment["POSTRIDER_OPERATOR_KEY"])
	ws, rx := pr.Workspace(rig.JSON{"profile": "standard"}), pr.Receiver()
	hook := ws.Subscribe(rx.URL)
	ws.AwaitDelivery(ws.Publish(`{"total":12}`), "delivered")
	assert.NoError(t, rx.Await(1)[0].Verify(hook.Secret))
	ws.AwaitTotals(rig.JSON{"delivered": 1})

	for _, c := range slices.Backward(started) {
		c.stop()
	}
}

// buildServices returns a folder with the binaries that the file's commands name.
func buildServices(t *testing.T, project *types.Project) string {
	bin := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", bin)
	// With the flag that built this test, every dependency is in the build cache already.
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	}
	for _, service := range project.Services {
		if service.Build != nil {
			build.Args = append(build.Args, fmt.Sprintf("./%[1]s/cmd/%[1]s", service.Command[0]))
		}
	}
	build.Dir = repositoryRoot
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	return bin
}

// container is a process that stands in for one of the file's services.
type container struct {
	t        *testing.T
	bin      string
	service  *types.ServiceConfig
	settings types.Mapping
	logFile  string
	process  *exec.Cmd
}

func startContainer(t *testing.T, bin string, service *types.ServiceConfig, settings types.Mapping) *container {
	c := &container{t: t, bin: bin, service: service, settings: settings, logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(c.logFile)
	require.NoError(t, err)
	defer log.Close()

	settings["POSTRIDER_LISTEN"] = stack.AnyPort
	c.process = c.command(service.Command)
	c.process.Stderr = log
	require.NoError(t, c.process.Start())
	t.Cleanup(func() { _ = c.process.Wait() }) // The test's context has killed it, unless stop came first.

	rig.Await(t, func() error {
		address := gjson.Get(c.log(), `..#(msg=="starting").address`)
		if !address.Exists() {
			return fmt.Errorf("%s has not logged its address:\n%s", service.Name, c.log())
		}
		settings["POSTRIDER_LISTEN"] = address.String()
		return nil
	})
	return c
}

func (c *container) address() string { return c.settings["POSTRIDER_LISTEN"] }

func (c *container) command(words []string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), filepath.Join(c.bin, words[0]), words[1:]...)
	// The race detector otherwise sleeps for a second at every exit.
	cmd.Env = append(c.settings.Values(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (c *container) log() string {
	text, err := os.ReadFile(c.logFile)
	require.NoError(c.t, err)
	return string(text)
}

func (c *container) checkHealth() error {
	test := c.service.HealthCheck.Test
	require.Equal(c.t, "CMD", test[0], "the image has no shell")
	if output, err := c.command(test[1:]).CombinedOutput(); err != nil {
		return fmt.Errorf("%s is not healthy: %w: %s\n%s", c.service.Name, err, output, c.log())
	}
	return nil
}

// stop does what Docker does: SIGTERM, and SIGKILL after the grace period.
func (c *container) stop() {
	require.NoError(c.t, c.process.Process.Signal(syscall.SIGTERM))
	kill := time.AfterFunc(time.Duration(*c.service.StopGracePeriod), func() { _ = c.process.Process.Kill() })
	defer kill.Stop()
	assert.NoError(c.t, c.process.Wait(), "%s:\n%s", c.service.Name, c.log())
	assert.NotContains(c.t, c.log(), `"level":"error"`, c.service.Name)
}
