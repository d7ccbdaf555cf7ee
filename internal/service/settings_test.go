package service_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/service"
)

type secretSettings struct {
	Token  string `env:"SERVICE_TOKEN,notEmpty"`
	Config string `env:"CONFIG"`
}

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestASecretIsReadFromAFileHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	for form, text := range map[string]string{
		"bare": "a b", "LF": "a b\n", "CRLF": "a b\r\n", "blank lines": "\na b \n\n", "BOM": "\uFEFFa b\r\n",
		"UTF-16LE": "\xff\xfea\x00 \x00b\x00\r\x00\n\x00", "UTF-16BE": "\xfe\xff\x00a\x00 \x00b",
	} {
		variables := map[string]string{"POSTRIDER_SERVICE_TOKEN": "", "POSTRIDER_SERVICE_TOKEN_FILE": fileWith(t, text)}
		parsed, err := service.ParseSettings[secretSettings](variables)
		require.NoError(t, err, form)
		assert.Equal(t, "a b", parsed.Token, form)
		assert.Empty(t, variables["POSTRIDER_SERVICE_TOKEN"], "the caller's variables were changed")
	}
}

func TestABadFileOfASecretIsRefusedByItsVariableWithoutTheSecret(t *testing.T) {
	t.Parallel()
	for cause, path := range map[string]string{
		"no such file":       filepath.Join(t.TempDir(), "hunter2"),
		"is a directory":     t.TempDir(),
		"is empty":           fileWith(t, "\n"),
		"more than one line": fileWith(t, "hunter2\nhunter3\n"),
		"is not text":        fileWith(t, "hunter2\x00"),
		"is over 64 KiB":     fileWith(t, strings.Repeat("hunter2", 10_000)),
	} {
		_, err := service.ParseSettings[secretSettings](map[string]string{"POSTRIDER_SERVICE_TOKEN_FILE": path})
		require.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, "POSTRIDER_SERVICE_TOKEN_FILE")
		assert.NotContains(t, err.Error(), "hunter")
	}
}

func TestASecretAndItsFileCannotBothBeSet(t *testing.T) {
	t.Parallel()
	_, err := service.ParseSettings[secretSettings](map[string]string{
		"POSTRIDER_SERVICE_TOKEN": "hunter2", "POSTRIDER_SERVICE_TOKEN_FILE": fileWith(t, "hunter3"),
	})
	assert.EqualError(t, err, "POSTRIDER_SERVICE_TOKEN and POSTRIDER_SERVICE_TOKEN_FILE are both set; keep one")
}

func TestOnlyTheFilesOfAServicesOwnSecretsAreRead(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "missing")
	parsed, err := service.ParseSettings[secretSettings](map[string]string{
		"POSTRIDER_SERVICE_TOKEN": "token", "POSTRIDER_OPERATOR_KEY_FILE": missing, "POSTRIDER_CONFIG_FILE": missing,
	})
	require.NoError(t, err)
	assert.Equal(t, secretSettings{Token: "token"}, parsed)
}
