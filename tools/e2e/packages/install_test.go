//go:build long

package packages_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// clone commits the working tree to a repository of its own, and clones that by its URL.
func clone(t *testing.T) string {
	origin, source := t.TempDir(), filepath.Join(t.TempDir(), "postrider")
	run(t, origin, nil, "git", "init", "--quiet", "--bare")
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message", "The working tree"}} {
		run(t, root, nil, "git", append([]string{"--git-dir", origin, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	run(t, origin, nil, "git", "clone", "--quiet", "file://"+origin, source)
	return source
}

func TestEveryPackageDoesItsJobOnceTheSourceIsGone(t *testing.T) {
	t.Parallel()
	source, gobin, dist := clone(t), t.TempDir(), filepath.Join(t.TempDir(), "dist")
	run(t, source, []string{"GOBIN=" + gobin}, "make", "install")
	run(t, source, nil, "make", "dist", "QUICK=1")
	assert.Empty(t, run(t, source, nil, "git", "status", "--porcelain"), "the build has changed the clone")
	run(t, source, nil, "go", "build", "-o", gobin+"/", "./examples/grpc-client")
	goReceiver := buildAgainstTheSDK(t, source)
	goModule := filepath.Join(t.TempDir(), "sdk")
	require.NoError(t, os.CopyFS(goModule, os.DirFS(filepath.Join(source, "sdk/go"))))
	compiled, err := os.ReadFile(filepath.Join(source, "examples/receivers/typescript/dist/receiver.js"))
	require.NoError(t, err)
	require.NoError(t, os.Rename(filepath.Join(source, "dist"), dist))
	require.NoError(t, os.RemoveAll(source))

	version := strings.Fields(run(t, gobin, nil, "./postrider", "version"))[1]
	unpacked := fmt.Sprintf("postrider_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	wheel, tarball := filepath.Join(dist, "postrider-"+version+"-py3-none-any.whl"), filepath.Join(dist, "postrider-sdk-"+version+".tgz")
	sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
	require.NoError(t, err)
	for _, path := range []string{filepath.Join(dist, unpacked+".tar.gz"), wheel, tarball} {
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Contains(t, string(sums), fmt.Sprintf("%x  %s\n", sha256.Sum256(file), filepath.Base(path)))
	}

	for name, test := range map[string]func(*testing.T){
		"make install": func(t *testing.T) { followTheQuickstart(t, gobin) },
		"the archive": func(t *testing.T) {
			run(t, dist, nil, "tar", "-xzf", unpacked+".tar.gz")
			assert.Contains(t, run(t, t.TempDir(), nil, filepath.Join(dist, unpacked, "postrider"), "demo", "--once"), "delivered and verified")
		},
		"the Go module": func(t *testing.T) { receiveTwice(t, t.TempDir(), goReceiver) },
		"the wheel": func(t *testing.T) {
			dir := t.TempDir()
			run(t, dir, nil, "python3", "-m", "pip", "install", "--quiet", "--no-index", "--target", dir, wheel)
			run(t, root, nil, "cp", "examples/receivers/python/receiver.py", dir)
			receiveTwice(t, dir, "python3", "receiver.py")
		},
		"the npm tarball": func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(dir, "package.json"), []byte(`{"type": "module"}`), 0o600))
			run(t, dir, nil, "npm", "install", "--prefer-offline", "--no-audit", tarball, "pg@8")
			require.NoError(t, os.WriteFile(filepath.Join(dir, "receiver.js"), compiled, 0o600))
			receiveTwice(t, dir, "node", "receiver.js")
		},
		"the Go client":         func(t *testing.T) { tourInGo(t, goModule) },
		"the Python client":     func(t *testing.T) { tourInPython(t, wheel) },
		"the TypeScript client": func(t *testing.T) { tourInTypeScript(t, tarball) },
		"the gRPC client": func(t *testing.T) {
			pr := rig.Shared(t)
			ws, rx := pr.Workspace(), pr.Receiver()
			ws.Subscribe(rx.URL)
			printed := run(t, gobin, []string{"POSTRIDER_KEY=" + pr.Publisher().Key()}, "./grpc-client", "-matcher", pr.Stack().Addrs.Matcher, "-workspace", ws.ID)
			assert.Equal(t, rx.Await(1)[0].EventID()+" matched 1\n", printed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// buildAgainstTheSDK builds the example without the workspace, as a module that only requires the SDK.
func buildAgainstTheSDK(t *testing.T, source string) string {
	binary := filepath.Join(t.TempDir(), "receiver")
	run(t, filepath.Join(source, "examples"), []string{"GOWORK=off"}, "go", "build", "-o", binary, "./receivers/go")
	return binary
}

// receiveTwice has an example receiver take a live delivery, a repeat of it, and a forgery.
func receiveTwice(t *testing.T, dir string, program string, args ...string) {
	pr := rig.Shared(t)
	ws, relay := pr.Workspace(), pr.Receiver()
	hook := ws.Subscribe(relay.URL)
	variables := []string{"PORT=0", "DATABASE_URL=" + rig.PostgresURL(t), "WEBHOOK_SECRET=" + hook.Secret}
	example := start(t, dir, variables, program, args...)
	address := example.prints(`listening at (\S+)\n`)
	event := ws.Publish(`{"name": "Café"}`)

	request, sender := relay.Await(1)[0], rig.Attach(t, address, "").Operator
	for _, name := range []string{"webhook-id", "webhook-timestamp", "webhook-signature"} {
		sender = sender.With(name, request.Header.Get(name))
	}
	for body, status := range map[string]int{request.Body: http.StatusNoContent, request.Body + " ": http.StatusUnauthorized} {
		assert.Equal(t, status, sender.Post("/", body).Status)
	}
	assert.Equal(t, http.StatusNoContent, sender.Post("/", request.Body).Status)
	pr.Admit(strings.TrimPrefix(address, "http://"))
	ws.Patch(hook.Path, rig.JSON{"url": address}).Expect(http.StatusOK)
	example.prints(`(?s)applied ` + event + `\n.*duplicate ` + event + `\n.*applied ` + ws.Publish(`{}`) + `\n`)
}
