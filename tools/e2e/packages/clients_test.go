//go:build long

package packages_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// awkwardData changes if anything parses it and writes it again.
const awkwardData = `{ "z": 1.50,  "a": "<&> é \u00e9", "id": 9223372036854775807, "z": [1E+2] }`

// project returns a new folder with one of the tours in testdata, and the files given.
func project(t *testing.T, tour string, files map[string]string) string {
	dir := t.TempDir()
	run(t, "testdata", nil, "cp", tour, dir)
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func tourInGo(t *testing.T, module string) {
	const path = "github.com/postrider-dev/postrider/sdk/go"
	dir := project(t, "tour.go", map[string]string{"go.mod": "module tour\ngo 1.23\nrequire " + path + " v0.0.0\nreplace " + path + " => " + module + "\n"})
	run(t, dir, []string{"GOWORK=off", "GOPROXY=off"}, "go", "build")
	takeTour(t, dir, "./tour")
}

func tourInPython(t *testing.T, wheel string) {
	dir := project(t, "tour.py", nil)
	run(t, dir, nil, "python3", "-m", "pip", "install", "--quiet", "--no-index", "--target", dir, wheel)
	takeTour(t, dir, "python3", "-S", "tour.py") // -S hides every installed package
}

func tourInTypeScript(t *testing.T, tarball string) {
	dir := project(t, "tour.ts", map[string]string{"package.json": `{"type": "module"}`})
	run(t, dir, nil, "npm", "install", "--offline", "--no-audit", tarball)
	tools, err := filepath.Abs(root + "/node_modules")
	require.NoError(t, err)
	run(t, dir, nil, tools+"/.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022", "--typeRoots", tools+"/@types", "--types", "node", "tour.ts")
	takeTour(t, dir, "node", "tour.js")
}

// takeTour runs a program that makes a workspace, subscribes a receiver and a consumer, publishes three events,
// consumes them, exports and erases. It checks the answers itself. The first answer to each of its changes is lost.
func takeTour(t *testing.T, dir, program string, args ...string) {
	pr := rig.Shared(t)
	workspace, rx := rig.Unique("tour:ws"), pr.Receiver()
	variables := []string{
		"POSTRIDER_URL=" + loseFirstAnswers(t, pr.Stack().URL), "POSTRIDER_KEY=" + pr.Operator.Key(),
		"WORKSPACE=" + workspace, "RECEIVER=" + rx.URL, "DATA=" + awkwardData,
	}
	assert.Equal(t, "done\n", run(t, dir, variables, program, args...))

	for _, request := range rx.Await(3) {
		assert.Equal(t, awkwardData, request.Body)
	}
	customer := pr.Operator.With("Postrider-Workspace", workspace)
	customer.Await("/v1/webhook-metrics", rig.JSON{"by_status": rig.JSON{"delivered": 6}})
	assert.Len(t, customer.List("/v1/webhook-deliveries", "deliveries"), 6, "a lost answer has doubled an event")
	assert.Len(t, customer.List("/v1/webhooks", "webhooks"), 1, "a lost answer has doubled a subscription")
}

// loseFirstAnswers returns the URL of a proxy that lets each change take effect, and the first time hangs up instead of answering.
func loseFirstAnswers(t *testing.T, gateway string) string {
	target, err := url.Parse(gateway)
	require.NoError(t, err)
	proxy, seen := httputil.NewSingleHostReverseProxy(target), new(sync.Map)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A client that changed its key between attempts would never get an answer.
		_, again := seen.LoadOrStore(r.Method+r.RequestURI+r.Header.Get("Idempotency-Key"), true)
		if again || r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "/pull") {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
