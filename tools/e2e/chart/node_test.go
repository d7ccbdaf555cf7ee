//go:build long && linux

package chart_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// node runs one pod of each Deployment as a process. It changes only the addresses and the folder of the files.
type node struct {
	t       *testing.T
	objects release
	// bin holds the image's programs.
	bin string
	// secrets are by name, and then by key.
	secrets map[string]map[string]string
	pods    map[string]*pod
}

type pod struct {
	podTemplate

	// addresses are on loopback, by the container's port.
	addresses map[int64]string
	environ   []string
	process   *process
}

func newNode(t *testing.T, bin string, objects release) *node {
	n := &node{t: t, objects: objects, bin: bin, secrets: map[string]map[string]string{}, pods: map[string]*pod{}}
	for name, template := range objects.pods() {
		n.pods[name] = &pod{podTemplate: template, addresses: map[int64]string{}}
		for _, port := range template.container().Get("ports.#.containerPort").Array() {
			n.pods[name].addresses[port.Int()] = fleet.ReservePort(t).NewAddress()
		}
	}
	return n
}

// behind returns the pod and the port to which a Service leads.
func (n *node) behind(name, port string) (*pod, int64) {
	object := n.objects.named("Service", name)
	target := object.Get("spec.ports.#(port==" + port + ").targetPort")
	require.True(n.t, target.Exists(), "no Service is at %s:%s", name, port)
	assert.Equal(n.t, target.Str == "grpc", object.Get("spec.clusterIP").Str == "None", "whether %s is headless", name)
	var selected []*pod
	for _, p := range n.pods {
		if p.matches(object.Get("spec.selector")) {
			selected = append(selected, p)
		}
	}
	require.Len(n.t, selected, 1, name)
	return selected[0], selected[0].port(target)
}

var (
	ownPort        = regexp.MustCompile(`^:(\d+)$`)
	serviceAddress = regexp.MustCompile(`^(https?://)?([a-z-]+):(\d+)$`)
)

func (n *node) start(name string) {
	p := n.pods[name]
	mountPath, dir := p.container().Get("volumeMounts.0.mountPath").Str, n.mount(p)
	for variable, value := range p.env() {
		if own := ownPort.FindStringSubmatch(value); own != nil {
			port, err := strconv.ParseInt(own[1], 10, 64)
			require.NoError(n.t, err)
			require.Contains(n.t, p.addresses, port, "%s of %s is no port of the container", variable, name)
			value = p.addresses[port]
		} else if address := serviceAddress.FindStringSubmatch(value); address != nil {
			callee, port := n.behind(address[2], address[3])
			require.True(n.t, n.objects.admits(p.podTemplate, callee.podTemplate, port), "%s may not call %s", name, value)
			value = address[1] + callee.addresses[port]
		} else if file, mounted := strings.CutPrefix(value, mountPath+"/"); mounted {
			value = filepath.Join(dir, file)
		}
		p.environ = append(p.environ, variable+"="+value)
	}
	p.process = startProcess(n.t, n.command(p, p.container().Get("command")))
}

// mount writes the pod's projected volume to a folder.
func (n *node) mount(p *pod) (dir string) {
	dir = n.t.TempDir()
	write := func(name, content string) {
		require.NoError(n.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o400))
	}
	for _, source := range p.Get("spec.volumes.0.projected.sources").Array() {
		for _, item := range source.Get("secret.items").Array() {
			content, exists := n.secrets[source.Get("secret.name").Str][item.Get("key").Str]
			require.True(n.t, exists, "no Secret has %s", source.Raw)
			write(item.Get("path").Str, content)
		}
		if name := source.Get("configMap.name"); name.Exists() {
			configMap := n.objects.named("ConfigMap", name.Str)
			for file, text := range configMap.Get("data").Map() {
				write(file, text.Str)
			}
			for file, encoded := range configMap.Get("binaryData").Map() {
				content, err := base64.StdEncoding.DecodeString(encoded.Str)
				require.NoError(n.t, err)
				write(file, string(content))
			}
		}
	}
	return dir
}

func (n *node) command(p *pod, command gjson.Result) *exec.Cmd {
	words := rig.Column(command.Array(), "@this")
	cmd := exec.CommandContext(n.t.Context(), filepath.Join(n.bin, words[0]), words[1:]...)
	cmd.Env = p.environ
	return cmd
}

// probe runs a pod's readinessProbe or livenessProbe as the kubelet does, which checks no certificate.
func (n *node) probe(name, kind string) error {
	p := n.pods[name]
	probe := p.container().Get(kind)
	ctx, cancel := context.WithTimeout(n.t.Context(), time.Duration(probe.Get("timeoutSeconds").Int())*time.Second)
	defer cancel()
	switch {
	case probe.Get("grpc").Exists():
		return service.ProbeGRPC(ctx, p.addresses[probe.Get("grpc.port").Int()], service.TLS{})
	case probe.Get("exec").Exists():
		return n.command(p, probe.Get("exec.command")).Run()
	default:
		scheme := "http://"
		if probe.Get("httpGet.scheme").Str == "HTTPS" {
			scheme = "https://"
		}
		client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		answer, err := client.Get(scheme + p.addresses[p.port(probe.Get("httpGet.port"))] + probe.Get("httpGet.path").Str)
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		if answer.StatusCode != http.StatusOK {
			return errors.New(answer.Status)
		}
		return nil
	}
}

func (n *node) await(name, kind string) {
	n.t.Helper()
	rig.Await(n.t, func() error {
		if err := n.probe(name, kind); err != nil {
			return fmt.Errorf("%s of %s: %w", kind, name, err)
		}
		return nil
	})
}

// process is killed at the end of its test, which shows its log if it has failed.
type process struct {
	*exec.Cmd

	t       *testing.T
	logFile string
}

// startProcess needs a command with the test's context.
func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{Cmd: cmd, t: t, logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.logFile)
	require.NoError(t, err)
	defer log.Close()
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it was killed, unless stop came first
		if log := p.log(); t.Failed() {
			t.Logf("the log of %s ends: %s", cmd, log[max(len(log)-2000, 0):])
		}
	})
	return p
}

func (p *process) log() string {
	text, err := os.ReadFile(p.logFile)
	require.NoError(p.t, err)
	return string(text)
}

func (p *process) stop() {
	assert.NoError(p.t, errors.Join(p.Process.Signal(syscall.SIGTERM), p.Wait()), p.String())
	assert.NotContains(p.t, p.log(), `"level":"error"`, p.String())
}
