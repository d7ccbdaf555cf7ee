//go:build long && linux

// These tests render the Helm chart, and play the cluster's part. scripts/test-chart.sh gets what they need.
package chart_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

const (
	repositoryRoot = "../../.."
	chart          = repositoryRoot + "/deploy/helm/postrider"
	everything     = "--values=testdata/everything.yaml"
)

func TestMain(m *testing.M) { rig.Main(m) }

// helm runs with none of the user's settings, so it knows no cluster of theirs.
func helm(t *testing.T, args ...string) (output []byte, warnings string, err error) {
	cmd := exec.CommandContext(t.Context(), "helm", args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if output, err = cmd.Output(); err != nil {
		err = fmt.Errorf("%w: %s%s", err, output, &stderr)
	}
	return output, stderr.String(), err
}

// release is the objects that the chart renders.
type release []gjson.Result

func render(t *testing.T, args ...string) (objects release) {
	t.Helper()
	output, warnings, err := helm(t, append([]string{"template", "postrider", chart}, args...)...)
	require.NoError(t, err)
	require.Empty(t, warnings)
	for documents := yaml.NewDecoder(bytes.NewReader(output)); ; {
		var object map[string]any
		if err = documents.Decode(&object); errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		text, err := json.Marshal(object)
		require.NoError(t, err)
		objects = append(objects, gjson.ParseBytes(text))
	}
}

func (r release) ofKind(kind string) release {
	return slices.DeleteFunc(slices.Clone(r), func(object gjson.Result) bool { return object.Get("kind").Str != kind })
}

func (r release) named(kind, name string) (found gjson.Result) {
	for _, object := range r.ofKind(kind) {
		if object.Get("metadata.name").Str == name {
			found = object
		}
	}
	return found
}

// podTemplate is a Deployment's spec.template.
type podTemplate struct{ gjson.Result }

// pods are by the name of their container.
func (r release) pods() map[string]podTemplate {
	pods := map[string]podTemplate{}
	for _, deployment := range r.ofKind("Deployment") {
		pod := podTemplate{deployment.Get("spec.template")}
		pods[pod.container().Get("name").Str] = pod
	}
	return pods
}

func (p podTemplate) container() gjson.Result { return p.Get("spec.containers.0") }

func (p podTemplate) env() map[string]string {
	env := map[string]string{}
	for _, variable := range p.container().Get("env").Array() {
		env[variable.Get("name").Str] = variable.Get("value").Str
	}
	return env
}

// port returns the number of a port that is given by its name or its number.
func (p podTemplate) port(port gjson.Result) int64 {
	if port.Type == gjson.Number {
		return port.Int()
	}
	return p.container().Get(`ports.#(name==` + port.Raw + `).containerPort`).Int()
}

func (p podTemplate) matches(labels gjson.Result) bool {
	own := p.Get("metadata.labels").Map()
	for name, value := range labels.Map() {
		if own[name].Str != value.Str {
			return false
		}
	}
	return true
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// tlsSecret returns the content of a Secret for servers at these addresses, from the authority that the rig trusts.
func tlsSecret(t *testing.T, addresses ...string) map[string]string {
	t.Helper()
	authority := receiver.Certificate()
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	for _, address := range addresses {
		host, _, err := net.SplitHostPort(address)
		require.NoError(t, err)
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(host))
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	require.NoError(t, err)
	private, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	asPEM := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return map[string]string{
		"tls.crt": asPEM("CERTIFICATE", certificate), "tls.key": asPEM("EC PRIVATE KEY", private), "ca.crt": asPEM("CERTIFICATE", authority.Leaf.Raw),
	}
}
