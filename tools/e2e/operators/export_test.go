package operators_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/internal/exportfile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/upload"
)

const operatorSigned = `
profiles:
  quick: {extends: standard}
  signed:
    extends: standard
    signature: {header: X-Signature, algorithm: ed25519, key: operator, signed: "{body}", value: "{base64}"}
    body: raw
plans:
  http-only: {extends: unlimited, destinations: [http]}
`

func clientOf(t *testing.T, pr *rig.Rig) *client.Client {
	t.Helper()
	c := client.New(pr.Stack().URL, pr.Operator.Key())
	t.Cleanup(c.Close)
	return c
}

func export(t *testing.T, pr *rig.Rig, req *postriderv1.ExportRequest) string {
	t.Helper()
	var file bytes.Buffer
	c := clientOf(t, pr)
	require.NoError(t, exportfile.Write(&file, func(offset string) (*postriderv1.ExportResponse, error) {
		req.Offset = offset
		return c.Export(t.Context(), req)
	}))
	require.True(t, json.Valid(file.Bytes()), file.String())
	return file.String()
}

func importFile(t *testing.T, pr *rig.Rig, file string, dryRun bool) (upload.Imported, error) {
	t.Helper()
	return upload.Subscriptions{Client: clientOf(t, pr), DryRun: dryRun}.Import(t.Context(), bytes.NewBufferString(file))
}

func TestARoundTripKeepsEverySettingAndEveryReceiverVerifying(t *testing.T) {
	t.Parallel()
	old, empty := rig.Private(t, rig.Settings{Config: operatorSigned}), rig.Private(t, rig.Settings{Config: operatorSigned})
	rx, signedRx, other := empty.Receiver(), empty.Receiver(), empty.Receiver().URL
	ws := old.Workspace(rig.JSON{"metadata": rig.JSON{"region": "eu"}, "contact_email": "ops@acme.example"})
	hook := ws.Subscribe(rx.URL, rig.JSON{
		"headers": rig.JSON{"x-API-key": "header-secret"}, "auth": rig.JSON{"type": "basic", "username": "hooks", "password": "basic-secret"},
		"filter": json.RawMessage(`{"id":7615917337495251231}`), "ordering": "subject", "rate_limit": 5, "max_concurrency": 2, "keep_responses": true,
	})
	rotation := ws.Post(hook.Path+"/secret-rotation", "").Expect(http.StatusCreated)
	ws.Post(hook.Path+"/secret-rotation/activate", rig.JSON{"confirm": true, "rotation_id": rotation.Get("rotation_id").Str}).Expect(http.StatusOK)
	ws.Patch(ws.Subscribe(other, rig.JSON{"signature": "ed25519"}).Path, rig.JSON{"enabled": false}).Expect(http.StatusOK)
	ws.Post("/v1/webhooks", rig.JSON{"events": []string{"never"}, "destination": rig.JSON{
		"type": "sqs", "queue_url": other + "/1/orders", "region": "eu-west-1", "access_key_id": "AKIA", "secret_access_key": "queue-secret",
	}}).Expect(http.StatusCreated)
	search := ws.Post("/v1/saved-searches", rig.JSON{"name": "Big ones", "prefilter": rig.JSON{"a": 1}, "webhook_url": other}).Expect(http.StatusOK)
	ws.Patch("/v1/webhooks/"+search.Get("id").Str, rig.JSON{"description": "patched", "url": nil, "destination": rig.JSON{"type": "pull"}}).Expect(http.StatusOK)
	endpoint := rig.JSON{"url": other, "event_types": []string{"parcel.sold"}, "filter_kind": "state_fips", "filter_value": rig.JSON{"state_fips": "06"}}
	ws.Patch("/v1/webhooks/"+ws.Post("/api/v1/webhooks", endpoint).Expect(http.StatusCreated).Get("id").Str, rig.JSON{"headers": rig.JSON{"X-A": "b"}}).Expect(http.StatusOK)
	ws.Delete("/api/v1/webhooks/" + ws.Post("/api/v1/webhooks", endpoint).Expect(http.StatusCreated).Get("id").Str).Expect(http.StatusOK)
	ws.WithNewKey(rig.JSON{"mode": "test"}).Subscribe(other)
	old.Operator.Patch("/v1/admin/workspaces/"+ws.ID, rig.JSON{"quota": rig.JSON{"max_endpoints": 1}}).Expect(http.StatusOK)
	old.Operator.Patch("/v1/admin/workspaces/"+old.Workspace().ID, rig.JSON{"lapsed": true}).Expect(http.StatusOK)
	signed := old.Workspace(rig.JSON{"profile": "signed"})
	signed.Subscribe(signedRx.URL)
	old.Admit(strings.Split(signedRx.URL, "/")[2])
	old.Operator.Post("/v1/admin/signing-keys", rig.JSON{"delay": "1h"}).Expect(http.StatusCreated)

	plain, file := export(t, old.Rig, &postriderv1.ExportRequest{}), export(t, old.Rig, &postriderv1.ExportRequest{Secrets: true})
	assert.Equal(t, file, export(t, old.Rig, &postriderv1.ExportRequest{Secrets: true, Limit: new(int32(1))}))
	rig.Has(t, gjson.Parse(file), rig.JSON{"workspaces.#": 3, "subscriptions.#": 6, "signing_keys.#": 2})
	for _, secret := range []string{hook.Secret, rotation.Get("secret").Str, "header-secret", "basic-secret", "queue-secret", "whsk_", "private_key"} {
		assert.Contains(t, file, secret)
		assert.NotContains(t, plain, secret)
	}

	_, err := importFile(t, empty.Rig, plain, false)
	require.ErrorContains(t, err, "line 2: secrets_omitted: it was exported without its secrets")
	keys := empty.Operator.Get("/.well-known/jwks.json").Body
	_, err = importFile(t, empty.Rig, file, true)
	require.NoError(t, err)
	assert.Empty(t, empty.Operator.List("/v1/admin/workspaces", "workspaces"))
	assert.Equal(t, keys, empty.Operator.Get("/.well-known/jwks.json").Body)

	for _, again := range []string{file, file, plain} {
		done, err := importFile(t, empty.Rig, again, false)
		require.NoError(t, err)
		assert.Equal(t, 3, done.Workspaces)
		assert.Equal(t, file, export(t, empty.Rig, &postriderv1.ExportRequest{Secrets: true}))
	}
	assert.Equal(t, old.Operator.Get("/.well-known/jwks.json").Body, empty.Operator.Get("/.well-known/jwks.json").Body)
	empty.Operator.Post("/v1/events", ws.Event(`{"id":7615917337495251231}`)).Expect(http.StatusAccepted)
	request := rx.Await(1)[0]
	require.NoError(t, request.Verify(hook.Secret))
	require.NoError(t, request.Verify(rotation.Get("secret").Str))
	assert.Equal(t, "header-secret", request.Header.Get("X-Api-Key"))
	for _, pr := range []*rig.PrivateRig{old, empty} {
		pr.Operator.Post("/v1/events", signed.Event(`{"a":1}`)).Expect(http.StatusAccepted)
	}
	both := signedRx.Await(2)
	assert.NotEmpty(t, both[0].Header.Get("X-Signature"))
	assert.Equal(t, both[0].Header.Get("X-Signature"), both[1].Header.Get("X-Signature"), "Ed25519 signs one body alike under one key")

	empty.Operator.Post("/v1/admin/signing-keys", rig.JSON{"kind": "ecdsa"}).Expect(http.StatusCreated)
	old.Operator.Delete("/v1/admin/signing-keys/" + gjson.Get(file, "signing_keys.1.kid").Str).Expect(http.StatusOK)
	old.Operator.Post("/v1/admin/signing-keys", "").Expect(http.StatusCreated)
	_, err = importFile(t, empty.Rig, export(t, old.Rig, &postriderv1.ExportRequest{Secrets: true}), false)
	require.ErrorContains(t, err, "their receivers would stop verifying")
}

func TestImportingAnExportRestoresItsStateExactly(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{Config: operatorSigned})
	ws, other := pr.Workspace(), pr.Workspace()
	hook := ws.Subscribe(pr.Receiver().URL)
	ws.Post("/v1/webhooks", rig.JSON{"events": []string{"*"}, "destination": rig.JSON{"type": "pull"}}).Expect(http.StatusCreated)
	pr.Operator.Patch("/v1/admin/workspaces/"+ws.ID, rig.JSON{"plan": "http-only"}).Expect(http.StatusOK)
	file := export(t, pr.Rig, &postriderv1.ExportRequest{Secrets: true})

	ws.Patch(hook.Path, rig.JSON{"auth": rig.JSON{"type": "basic", "username": "u", "password": "p"}, "body": "raw"}).Expect(http.StatusOK)
	_, err := importFile(t, pr.Rig, file, false)
	require.NoError(t, err)
	assert.Equal(t, file, export(t, pr.Rig, &postriderv1.ExportRequest{Secrets: true}))

	ws.Patch(hook.Path, rig.JSON{"ordering": "subject", "keep_responses": true}).Expect(http.StatusOK)
	edited := regexp.MustCompile(`,"(ordering":"none"|keep_responses":false)`).ReplaceAllString(file, "")
	require.NotRegexp(t, "ordering|keep_responses", edited)
	_, err = importFile(t, pr.Rig, edited, false)
	require.NoError(t, err)
	assert.Equal(t, file, export(t, pr.Rig, &postriderv1.ExportRequest{Secrets: true}), "the settings that the file leaves out are back at their defaults")

	acting := pr.Operator.With("Postrider-Workspace", other.ID)
	rig.Has(t, acting.Post("/v1/admin/export", "").Expect(http.StatusOK), rig.JSON{"workspaces.#.id": []string{other.ID}})
	acting.Post("/v1/admin/export", rig.JSON{"workspace_id": ws.ID}).Problem(http.StatusBadRequest, "invalid_request", "Postrider-Workspace")
}

func TestALargeFileGoesInWholeOrNamesItsBadLine(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	url := pr.Receiver().URL
	var want postriderv1.ExportResponse
	for w := range 120 {
		id := fmt.Sprint("w", w)
		want.Workspaces = append(want.Workspaces, &postriderv1.ImportedWorkspace{Id: id, Name: id})
		for s := range map[int]int{3: 1100, 110: 2}[w] {
			want.Subscriptions = append(want.Subscriptions, &postriderv1.ImportedSubscription{
				WorkspaceId: id, Id: new(fmt.Sprint(id, "-", s)), Url: &url, Events: []string{"*"}, Unsigned: true,
			})
		}
	}
	file := func() string {
		var text bytes.Buffer
		require.NoError(t, exportfile.Write(&text, func(string) (*postriderv1.ExportResponse, error) { return &want, nil }))
		return text.String()
	}
	want.Workspaces[119].Plan = new("platinum")
	_, err := importFile(t, pr.Rig, file(), false)
	require.ErrorContains(t, err, `line 1225: plan: "platinum" is unknown`)
	assert.Empty(t, pr.Operator.List("/v1/admin/workspaces", "workspaces"))

	want.Workspaces[119].Plan = nil
	done, err := importFile(t, pr.Rig, file(), false)
	require.NoError(t, err)
	assert.Equal(t, 120, done.Workspaces)
	got := export(t, pr.Rig, &postriderv1.ExportRequest{})
	for _, path := range []string{"workspaces.#.id", "subscriptions.#.id"} {
		assert.Equal(t, gjson.Get(file(), path).Raw, gjson.Get(got, path).Raw)
	}
	rig.Has(t, gjson.Parse(export(t, pr.Rig, &postriderv1.ExportRequest{WorkspaceId: "w110"})), rig.JSON{"workspaces.#": 1, "subscriptions.#": 2})
	pr.Operator.Post("/v1/admin/export", rig.JSON{"workspace_id": "nobody"}).Problem(http.StatusNotFound, "not_found")
	pr.Operator.Post("/v1/admin/export", rig.JSON{"offset": "1_2x"}).Problem(http.StatusBadRequest, "invalid_request", "offset")
	pr.Operator.Post("/v1/admin/subscriptions/import", rig.JSON{"workspaces": []rig.JSON{{"id": "w1", "name": "n", "profile": "raw"}}}).
		Problem(http.StatusConflict, "conflict", "workspaces[0].profile")
}
