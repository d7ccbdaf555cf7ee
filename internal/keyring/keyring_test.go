package keyring_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/postrider-dev/postrider/internal/keyring"
)

func ring(t *testing.T, keys string) (r keyring.Ring) {
	t.Helper()
	require.NoError(t, r.UnmarshalText([]byte(keys)))
	return r
}

func TestARotatedRingOpensOldValuesAndSealsWithTheNewKey(t *testing.T) {
	t.Parallel()
	oldKey, newKey := keyring.NewKey(), keyring.NewKey()
	before, during, after := ring(t, oldKey), ring(t, newKey+", "+oldKey+"\r\n"), ring(t, newKey)
	secret := []byte("secret")
	old, fresh := before.Seal(secret, "wh_1"), during.Seal(secret, "wh_1")

	for _, c := range []struct {
		ring   keyring.Ring
		sealed []byte
	}{{during, old}, {during, fresh}, {after, fresh}} {
		plain, err := c.ring.Open(c.sealed, "wh_1")
		require.NoError(t, err)
		assert.Equal(t, secret, plain)
	}
	_, err := after.Open(old, "wh_1")
	assert.ErrorIs(t, err, keyring.ErrUnreadable)
}

func TestASealedValueShowsNothingAndOpensOnlyWholeAndForItsOwner(t *testing.T) {
	t.Parallel()
	r := ring(t, keyring.NewKey())
	sealed := r.Seal([]byte("a secret"), "wh_1")
	assert.NotContains(t, string(sealed), "a secret")
	assert.NotEqual(t, sealed, r.Seal([]byte("a secret"), "wh_1"))

	_, err := r.Open(sealed, "wh_2")
	assert.ErrorIs(t, err, keyring.ErrUnreadable)
	for i := range sealed {
		changed := slices.Clone(sealed)
		changed[i] ^= 1
		for _, damaged := range [][]byte{changed, sealed[:i]} {
			_, err := r.Open(damaged, "wh_1")
			assert.ErrorIs(t, err, keyring.ErrUnreadable, "byte %d", i)
		}
	}
}

func TestAMessageComesBackForItsOwner(t *testing.T) {
	t.Parallel()
	r := ring(t, keyring.NewKey())
	sealed, err := r.SealMessage(wrapperspb.String("secret"), "wh_1")
	require.NoError(t, err)
	var got wrapperspb.StringValue
	require.ErrorIs(t, r.OpenMessage(sealed, "wh_2", &got), keyring.ErrUnreadable)
	require.NoError(t, r.OpenMessage(sealed, "wh_1", &got))
	assert.Equal(t, "secret", got.GetValue())
}

func TestABadKeyIsNamedByItsPlaceAndNotShown(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{"", "not base64!", "c2hvcnQ="} {
		err := new(keyring.Ring).UnmarshalText([]byte(keyring.NewKey() + "," + bad))
		assert.EqualError(t, err, "encryption key 2 must be 32 bytes in base64; make one with: openssl rand -base64 32")
	}
}
