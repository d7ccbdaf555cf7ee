package migration_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-github/v50/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func readExample(t *testing.T, name string) string {
	text, err := os.ReadFile(examples + name)
	require.NoError(t, err)
	return string(text)
}

// deliverAs imports a subscriber under an example profile, and returns the request that brings it the data.
func deliverAs(t *testing.T, profile, secret, data string) rig.Request {
	pr := rig.Private(t, rig.Settings{Config: readExample(t, "profiles/"+profile+".yaml")})
	ws, rx := pr.Workspace(rig.JSON{"profile": profile}), pr.Receiver()
	importAll(pr.Rig, oldWebhook(ws.ID, rx.URL, secret)).Expect(http.StatusOK)
	ws.Publish(data, rig.JSON{"type": "issues"})
	return rx.Await(1)[0]
}

func TestGoGitHubAcceptsTheGitHubStyleProfile(t *testing.T) {
	t.Parallel()
	const secret, data = "any text will do", `{"action": "opened", "issue": {"title": "a < b & é"}}`
	sent := deliverAs(t, "github", secret, data)
	request := httptest.NewRequestWithContext(t.Context(), sent.Method, sent.URI, strings.NewReader(sent.Body))
	request.Header = sent.Header

	payload, err := github.ValidatePayload(request, []byte(secret))
	require.NoError(t, err)
	assert.Equal(t, data, string(payload))
	assert.Equal(t, "issues", github.WebHookType(request))
	assert.NotEmpty(t, github.DeliveryID(request))
}

func TestTheStandardWebhooksLibraryAcceptsTheSvixStyleProfile(t *testing.T) {
	t.Parallel()
	const secret = "whsec_YW4tZXhhbXBsZS1ub3QtYS1yZWFsLXNlY3JldA=="
	sent := deliverAs(t, "svix", secret, sale)
	require.Error(t, sent.Verify(secret), "the standard header names are not sent")
	for _, name := range []string{"id", "timestamp", "signature"} {
		sent.Header.Set("webhook-"+name, sent.Header.Get("svix-"+name))
	}
	assert.NoError(t, sent.Verify(secret))
	assert.Equal(t, sale, sent.Body)
}

func TestTheExampleEventTypesLoadAndAreEnforced(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c := newCustomer(pr)
	for _, name := range []string{"parcel.sold", "parcel.owner_changed", "parcel.permit_filed"} {
		body := readExample(t, "event-types/"+name+".json")
		pr.Operator.Do(http.MethodPut, "/v1/admin/event-types/"+name, body).Expect(http.StatusOK)
		c.Publish(gjson.Get(body, "example").Raw, rig.JSON{"type": name})
		c.TryPublish(`{"state_fips":"06"}`, rig.JSON{"type": name}).Problem(http.StatusUnprocessableEntity, "schema_violation", "parcel_id")
	}
	assert.Len(t, c.List("/v1/event-types", "event_types"), 3)
}
