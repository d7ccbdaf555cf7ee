package dashboard_test

import (
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func portalLink(pr *rig.Rig, ws *rig.Workspace, fields ...rig.JSON) string {
	return pr.Operator.Post("/v1/admin/workspaces/"+ws.ID+"/portal-links", append(fields, rig.JSON{})[0]).Expect(http.StatusCreated).Get("url").String()
}

// visitor is a browser without scripts, which can also send what no page offers.
type visitor struct {
	t      *testing.T
	client *http.Client
	// root is the dashboard's URL, and base that of the workspace in which paths are taken.
	root, base string
	token      string
}

type page struct {
	t      *testing.T
	Status int
	Path   string
	Header http.Header
	HTML   string
}

func newVisitor(t *testing.T, pr *rig.Rig, ws *rig.Workspace) *visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	client := &http.Client{Jar: jar, Transport: &http.Transport{}}
	t.Cleanup(client.CloseIdleConnections)
	root := pr.Stack().URL + "/dashboard"
	return &visitor{t: t, client: client, root: root, base: root + "/w/" + ws.ID}
}

// enter returns a visitor who has followed a portal link.
func enter(t *testing.T, pr *rig.Rig, ws *rig.Workspace, link ...rig.JSON) *visitor {
	v := newVisitor(t, pr, ws)
	v.get(portalLink(pr, ws, link...)).shows(http.StatusOK, "Endpoints")
	return v
}

func (v *visitor) signIn(key string) page { return v.post(v.root+"/sign-in", url.Values{"key": {key}}) }

func (v *visitor) get(path string) page { return v.send(http.MethodGet, path, nil, nil) }

func (v *visitor) post(path string, form url.Values) page {
	sent := url.Values{"csrf_token": {v.token}}
	maps.Copy(sent, form)
	return v.send(http.MethodPost, path, sent, nil)
}

var (
	formToken = regexp.MustCompile(`name="csrf_token" value="(\w+)"`)
	tag       = regexp.MustCompile(`<[^>]*>`)
)

func (v *visitor) send(method, path string, form url.Values, header http.Header) page {
	v.t.Helper()
	if strings.HasPrefix(path, "/") {
		path = v.base + path
	}
	req, err := http.NewRequestWithContext(v.t.Context(), method, path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	maps.Copy(req.Header, header)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply, err := v.client.Do(req)
	require.NoError(v.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(v.t, err)
	if found := formToken.FindSubmatch(body); found != nil {
		v.token = string(found[1])
	}
	return page{v.t, reply.StatusCode, reply.Request.URL.Path, reply.Header, string(body)}
}

func (p page) text() string {
	return html.UnescapeString(strings.Join(strings.Fields(tag.ReplaceAllString(p.HTML, " ")), " "))
}

func (p page) shows(status int, words ...string) page {
	p.t.Helper()
	require.Equal(p.t, status, p.Status, "%s: %s", p.Path, p.text())
	for _, w := range words {
		assert.Contains(p.t, p.text(), w)
	}
	return p
}

// find returns the text that a pattern's group captures in the HTML.
func (p page) find(pattern string) string {
	p.t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(p.HTML)
	require.NotNil(p.t, found, "%s is not in %s", pattern, p.HTML)
	return html.UnescapeString(found[1])
}
