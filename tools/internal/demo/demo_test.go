package demo

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readText(t *testing.T, text string) ([]example, error) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, examplesFile), []byte(text), 0o600))
	return readExamples(dir)
}

func TestABadExampleIsNamedByItsLine(t *testing.T) {
	t.Parallel()
	_, err := readText(t, `{"type": "a", "data": {}}`+"\n\n"+`{"tpye": "b"}`)
	require.ErrorContains(t, err, "events.jsonl, line 3")
	require.ErrorContains(t, err, "tpye")

	_, err = readText(t, "\n")
	require.ErrorContains(t, err, "holds no events")
}

func TestAnUnverifiedOrMissingDeliveryFailsTheDemo(t *testing.T) {
	t.Parallel()
	d := demo{Options: Options{Out: io.Discard}, requests: make(chan received, 1)}
	verifier, err := standardwebhooks.NewWebhookRaw([]byte("secret"))
	require.NoError(t, err)

	status := verifyInto(t.Context(), d.requests, verifier)(httptest.NewRequest(http.MethodPost, "/", nil), []byte(`{}`))
	assert.Equal(t, http.StatusUnauthorized, status)
	require.ErrorIs(t, d.await(t.Context(), "evt_1", nil), standardwebhooks.ErrRequiredHeaders)
	require.ErrorContains(t, d.await(t.Context(), "evt_1", time.After(0)), "did not arrive")
}

func TestAPreviewIsOneHarmlessLine(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `a b\u001b[2J\u009b\u202eé`, preview("a\r\n  b\x1b[2J\u009b\u202eé"))
	assert.Equal(t, strings.Repeat("é", previewLength-1)+"…", preview(strings.Repeat("é", 500)))
}
