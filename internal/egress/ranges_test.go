package egress

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRangesReadCIDRsAndBareAddresses(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                     "[]",
		"none":                 "[]",
		"127.0.0.0/8,::1/128":  "[127.0.0.0/8 ::1/128]",
		"10.1.2.3/8 , fd00::1": "[10.0.0.0/8 fd00::1/128]",
		"192.168.1.7":          "[192.168.1.7/32]",
		"::ffff:10.0.0.0/104":  "[10.0.0.0/8]",
	} {
		r := Ranges{nat64}
		require.NoError(t, r.UnmarshalText([]byte(text)), text)
		assert.Equal(t, want, fmt.Sprint(r))
	}
}

func TestRangesNameTheBadItem(t *testing.T) {
	t.Parallel()
	for _, item := range []string{"10.0.0.0/33", "localhost", "", "none", "fe80::1%eth0"} {
		assert.ErrorContains(t, new(Ranges).UnmarshalText([]byte("::1,"+item)), fmt.Sprintf("%q", item))
	}
}
