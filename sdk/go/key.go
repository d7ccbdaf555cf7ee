package postrider

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
)

type key struct {
	bytes  []byte
	public bool
}

func (s scheme) keys(secrets []string) (keys []key, err error) {
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		k := key{bytes: []byte(secret)}
		if s.header == "" {
			if k, err = decodeKey(strings.TrimSpace(secret)); err != nil {
				return nil, err
			}
		}
		keys = append(keys, k)
	}
	if len(keys) == 0 {
		return nil, fail(CheckSecret, "none was given")
	}
	return keys, nil
}

func decodeKey(secret string) (key, error) {
	encoded, public := strings.CutPrefix(strings.TrimPrefix(secret, "whsec_"), "whpk_")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil || len(decoded) == 0 || public && len(decoded) != ed25519.PublicKeySize {
		return key{}, fail(CheckSecret, "it must be whsec_ or whpk_, and then a key in base64; check that it was copied whole")
	}
	return key{decoded, public}, nil
}

func (c claim) signedByAny(keys []key, body []byte) bool {
	signed := append([]byte(c.prefix), body...)
	return slices.ContainsFunc(keys, func(k key) bool {
		if k.public {
			return slices.ContainsFunc(c.ed25519s, func(given []byte) bool { return ed25519.Verify(k.bytes, signed, given) })
		}
		mac := hmac.New(sha256.New, k.bytes)
		mac.Write(signed)
		expected := mac.Sum(nil)
		return slices.ContainsFunc(c.hmacs, func(given []byte) bool { return hmac.Equal(given, expected) })
	})
}
