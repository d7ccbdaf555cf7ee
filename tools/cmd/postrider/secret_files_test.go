package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandsTakeTheirSecretsFromFiles(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(file, []byte("hunter2\r\n"), 0o600))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer hunter2", r.Header.Get("Authorization"))
		_, _ = w.Write([]byte("{}"))
	}))
	defer server.Close()
	client := []string{"POSTRIDER_URL=" + server.URL, "POSTRIDER_KEY=", "POSTRIDER_KEY_FILE=" + file}
	listed := run(t, client, "limits")
	assert.Zero(t, listed.code, listed.stderr)

	// The file holds no encryption key, so a refusal of its value shows that it was read.
	keys := []string{"POSTRIDER_ENCRYPTION_KEYS=", "POSTRIDER_ENCRYPTION_KEYS_FILE=" + file}
	for _, refused := range []struct {
		outcome
		cause string
	}{
		{run(t, append(client, "POSTRIDER_KEY=hunter3"), "limits"), "POSTRIDER_KEY and POSTRIDER_KEY_FILE are both set"},
		{run(t, keys, "reencrypt"), "encryption key 1 must be 32 bytes"},
		{run(t, keys, "serve", "dispatcher"), "encryption key 1 must be 32 bytes"},
	} {
		assert.NotZero(t, refused.code)
		assert.Contains(t, refused.stderr, refused.cause)
		assert.NotContains(t, refused.stderr, "hunter")
	}
}
