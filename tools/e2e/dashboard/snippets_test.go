package dashboard_test

import (
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const ownContracts = `
profiles:
  body-only:
    extends: standard
    headers: {}
    signature: {header: X-Hub-Signature-256, key: text, signed: "{body}", value: "sha256={hex}"}
    rotation_overlap: 0s
  odd:
    extends: standard
    headers: {X-About: "{event_type} (try {attempt})", X-Sent: "{milliseconds}"}
    signature: {header: X-Sig, key: base64, signed: "{event_type}|{attempt}|{body}|{milliseconds}", value: "HMAC {base64}"}
    rotation_overlap: 0s
`

// Each caller prints the verdicts on a request as it came, with a changed body, and without its headers.
var callers = []struct{ program, file, code string }{
	{"node", "verify.mjs", `
const [body, headers, secret] = JSON.parse(process.argv[2]);
console.log(verify(Buffer.from(body), headers, secret), verify(Buffer.from(body + " "), headers, secret), verify(Buffer.from(body), {}, secret));`},
	{"python3", "verify.py", `
import json, sys
body, headers, secret = json.loads(sys.argv[1])
print(verify(body.encode(), headers, secret), verify(body.encode() + b" ", headers, secret), verify(body.encode(), {}, secret))`},
}

func TestTheSnippetsVerifyRealDeliveriesInEveryProfile(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Config: ownContracts})
	for _, c := range []struct{ profile, signature string }{
		{"standard", ""}, {"standard", "ed25519"}, {"propraven", ""}, {"moxlade", ""}, {"hintadata", ""}, {"body-only", ""}, {"odd", ""},
	} {
		ws, rx := pr.Workspace(rig.JSON{"profile": c.profile}), pr.Receiver()
		shown := enter(t, pr.Rig, ws).post("/new-endpoint", url.Values{"url": {rx.URL}, "events": {"*"}, "signature": {c.signature}})
		ws.Publish(`{"name": "Café"}`)
		request, headers := rx.Await(1)[0], map[string]string{}
		for name := range request.Header {
			headers[strings.ToLower(name)] = request.Header.Get(name)
		}
		arguments, err := json.Marshal([]any{request.Body, headers, shown.find(`id="secret">(.*?)<`)})
		require.NoError(t, err)

		for i, caller := range callers[:strings.Count(shown.HTML, `<pre id="snippet-`)] {
			snippet, file := shown.find(`(?s)<pre id="snippet-`+"01"[i:i+1]+`"[^>]*>(.*?)</pre>`), filepath.Join(t.TempDir(), caller.file)
			require.NoError(t, os.WriteFile(file, []byte(snippet+caller.code), 0o600))
			verdicts, err := exec.CommandContext(t.Context(), caller.program, file, string(arguments)).CombinedOutput()
			require.NoError(t, err, "%s\n%s", verdicts, snippet)
			assert.Equal(t, "true false false\n", strings.ToLower(string(verdicts)), "%v\n%s", c, snippet)
		}
		assert.Contains(t, shown.HTML, "snippet-0", c)
	}
}
