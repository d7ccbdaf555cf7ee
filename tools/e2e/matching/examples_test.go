package matching_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestTheExamplesDoWhatTheirReadmeSays(t *testing.T) {
	t.Parallel()
	const dir = "../../../examples"
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(content)
	}
	pr := rig.Private(t, rig.Settings{})
	ws, rx := pr.Workspace(rig.JSON{"id": "default", "profile": "standard"}), pr.Receiver()
	callers := map[string]rig.Client{"api_key": ws.Client, "operator_key": pr.Operator}

	var posted []string
	for _, command := range regexp.MustCompile(`(?m)^post (\S+) (\S+) (\S+)$`).FindAllStringSubmatch(read("README.md"), -1) {
		key, route, file := command[1], command[2], command[3]
		answer := callers[key].Post(route, strings.ReplaceAll(read(file), "http://127.0.0.1:3000/webhooks", rx.URL))
		require.Equal(t, 2, answer.Status/100, answer)
		posted = append(posted, filepath.Join(dir, file))
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.json"))
	require.NoError(t, err)
	assert.ElementsMatch(t, files, posted)

	assert.ElementsMatch(t, []string{"job.posted", "job.posted", "watchlist.triggered"}, column(rx.Await(3), "type"))
	assert.Subset(t, rig.Column(ws.List("/v1/webhooks", "webhooks"), "id"), []string{"legacy-17"})
	assert.ElementsMatch(t, []string{"django-apis", "postgres-work"}, rig.Column(ws.List(searches, "searches"), "saved"))
}
