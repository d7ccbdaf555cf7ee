package packages_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// TestEverySDKVerifiesLiveDeliveries gives each SDK's own test a file of vectors that has just been sent.
func TestEverySDKVerifiesLiveDeliveries(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	var vectors []rig.JSON
	for _, c := range []struct{ profile, signature string }{
		{"standard", "hmac"}, {"standard", "ed25519"}, {"propraven", "hmac"}, {"moxlade", "hmac"}, {"hintadata", "hmac"},
	} {
		ws, rx := pr.Workspace(rig.JSON{"profile": c.profile}), pr.Receiver()
		hook := ws.Subscribe(rx.URL, rig.JSON{"signature": c.signature})
		rotation := ws.Post(hook.Path+"/secret-rotation", rig.JSON{}).Expect(http.StatusCreated)
		old, next := hook.Secret+hook.Record.Get("public_key").Str, rotation.Get("secret").Str+rotation.Get("public_key").Str
		add := func(name string, request rig.Request, fails string, secrets ...string) {
			headers := map[string]string{}
			for name := range request.Header {
				headers[name] = request.Header.Get(name)
			}
			vectors = append(vectors, rig.JSON{
				"name": name, "profile": c.profile, "now": time.Now().Unix(), "secrets": secrets, "headers": headers, "body": request.Body, "fails": fails,
			})
		}
		ws.Publish(`{"name": "Café <&>",  "total": 1.50}`)
		before := rx.Await(1)[0]
		add("before a rotation", before, "", old, next)
		add("with a secret that is not active yet", before, "signature", next)
		ws.Post(hook.Path+"/secret-rotation/activate", rig.JSON{"rotation_id": rotation.Get("rotation_id").Str, "confirm": true}).Expect(http.StatusOK)
		ws.Publish(`{}`)
		add("after it", rx.Await(2)[1], "", next)
	}
	text, err := json.Marshal(vectors)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "vectors.json")
	require.NoError(t, os.WriteFile(file, text, 0o600))

	live := []string{"VECTORS=" + file}
	run(t, root, nil, "make", "typescript")
	assert.Contains(t, run(t, root+"/sdk/go", live, "go", "test", "-v", "-count=1", "."), "hintadata:_after_it")
	assert.Contains(t, run(t, root+"/sdk/typescript", live, "node", "--test", "verify.test.js"), "hintadata: after it")
	assert.Contains(t, run(t, root+"/sdk/python", live, "python3", "-m", "unittest"), "OK")
}
