package subscription

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASecretsPrefixGivesAwayNothingOfAShortOne(t *testing.T) {
	t.Parallel()
	for secret, want := range map[string]string{
		"whsec_" + strings.Repeat("ab", 16): "whsec_abab",
		strings.Repeat("é", 32):             "éééé",
		strings.Repeat("a", 31):             "",
		"whsec_test":                        "whsec_",
	} {
		require.Equal(t, want, SecretPrefix(secret))
	}
}
