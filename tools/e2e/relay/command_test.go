package relay_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// The guide's first two blocks have a terminal each, and the rest share a third. Only the port differs.
func TestTheGuideLeadsFromAnInsertToAVerifiedWebhook(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/transactions.md")
	require.NoError(t, err)
	var blocks []string
	for _, block := range shellBlock.FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, strings.TrimSpace(block[1]))
	}
	dir, path := t.TempDir(), "PATH="+filepath.Dir(rig.BuiltCommand(t))+":"+os.Getenv("PATH")
	terminal := func(commands string) *rig.Process {
		lines := strings.Split(commands, "\n")
		lines[len(lines)-1] = "exec " + lines[len(lines)-1] // so that it gets the signal to stop
		cmd := stack.Command("bash", []string{path}, "-euo", "pipefail", "-c", strings.Join(lines, "\n"))
		cmd.Dir = dir
		return rig.StartProcess(t, cmd)
	}

	terminal(blocks[0] + " --listen " + stack.AnyPort).Prints(`ready at`)
	listening := terminal(blocks[1])
	listening.Prints(`Listening`)
	terminal(strings.Join(blocks[2:], "\n")).Prints(`"lag_seconds"`)
	listening.Prints(`verified  204  \{"type":"order.paid".*"data":\{"order":1042,"total":4200\}`)
	assert.NotContains(t, listening.Output(), `"order":1043`)
}

func TestARefusedKeyShowsAsLagAndHoldsUpNoOtherRelay(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.Exec(insertOne, c.ws.ID, `not JSON`)
	c.Exec(insertMany, c.ws.ID, 1, 3)
	c.Exec(`UPDATE postrider_outbox SET inserted_at = now() - interval '1000 s'`)
	rig.BuiltCommand(t) // first, or another test could take the port during the build
	free, err := net.Listen("tcp", stack.AnyPort)
	require.NoError(t, err)
	metrics := free.Addr().String()
	require.NoError(t, free.Close())

	refused := c.Relay("POSTRIDER_KEY=wrong", "POSTRIDER_METRICS_LISTEN="+metrics)
	probes := refused.Prints(`"address":"(.*?)"`)
	refused.Prints(`401 unauthenticated`)
	refused.Prints(`"lag_seconds":1\d\d\d\b`)
	c.AwaitRows(3, 1)
	awaitPage(t, metrics+"/metrics", `(?s)^200 .*relay_lag_seconds\S+ 1\d\d\d\b.*state="set_aside"\} 1\n.*state="waiting"\} 3\n`)
	awaitPage(t, probes+"/healthz", `^200 `)
	awaitPage(t, probes+"/readyz", `^503 `)

	accepted := c.Relay()
	c.AwaitRows(0, 1)
	awaitPage(t, accepted.Prints(`"address":"(.*?)"`)+"/readyz", `^200 `)
	awaitPage(t, metrics+"/metrics", `relay_lag_seconds\S+ 0\n`)
	c.checkEachOnceAndInOrder(3)
}

// awaitPage waits until a page's status and text match a pattern.
func awaitPage(t *testing.T, address, pattern string) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	rig.Await(t, func() error {
		answer, err := client.Get("http://" + address)
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		if page := fmt.Sprintf("%d %s", answer.StatusCode, text); !regexp.MustCompile(pattern).MatchString(page) {
			return fmt.Errorf("%s is not in: %s", pattern, page)
		}
		return err
	})
}

func TestARoleWithTheDocumentedGrantsAndASchemaOfItsOwnIsEnough(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	role := strings.ReplaceAll(rig.Unique("relay"), "-", "_")
	c.Exec(insertMany, c.ws.ID, 1, 3)
	c.Exec(fmt.Sprintf(`CREATE ROLE %[1]s LOGIN PASSWORD 'hidden'; CREATE SCHEMA shop; GRANT USAGE ON SCHEMA shop TO %[1]s;
		ALTER TABLE postrider_outbox SET SCHEMA shop; CREATE VIEW postrider_outbox AS TABLE shop.postrider_outbox;
		GRANT SELECT ON shop.postrider_outbox TO %[1]s`, role))
	address, err := url.Parse(c.URL + "&search_path=shop")
	require.NoError(t, err)
	address.User = url.UserPassword(role, "hidden")
	file := filepath.Join(t.TempDir(), "url")
	require.NoError(t, os.WriteFile(file, []byte(address.String()+"\r\n"), 0o600))
	fromFile := []string{"POSTRIDER_RELAY_POSTGRES_URL=", "POSTRIDER_RELAY_POSTGRES_URL_FILE=" + file}

	denied := c.Relay(fromFile...)
	assert.Equal(t, 1, denied.Wait())
	assert.Contains(t, denied.Output(), "needs SELECT, UPDATE and DELETE")
	assert.Empty(t, c.published())

	c.Exec(`GRANT UPDATE, DELETE ON shop.postrider_outbox TO ` + role)
	c.Relay(fromFile...)
	c.AwaitRows(0, 0)
	c.checkEachOnceAndInOrder(3)
}

func TestAWrongDatabaseEndsTheStartAndSaysWhy(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	wrongPassword, err := url.Parse(c.URL)
	require.NoError(t, err)
	wrongPassword.User = url.UserPassword(wrongPassword.User.Username(), "hidden")
	c.Exec(`DROP TABLE postrider_outbox`)
	for address, want := range map[string]string{
		"":                             "--postgres URL",
		c.URL:                          "postrider relay --print-schema",
		wrongPassword.String():         "password authentication failed",
		"postgres://u:hidden@[::1/db?": "URL is not valid",
		strings.Replace(c.URL, "sslmode=disable", "sslmode=require", 1): "add sslmode=disable",
	} {
		relay := c.Relay("POSTRIDER_RELAY_POSTGRES_URL=" + address)
		assert.Positive(t, relay.Wait(), want)
		assert.Contains(t, relay.Output(), want)
		assert.NotContains(t, relay.Output(), "hidden")
	}
}
