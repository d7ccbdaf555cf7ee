package profile

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	secretPrefix     = "whsec_"
	privateKeyPrefix = "whsk_"
	publicKeyPrefix  = "whpk_"

	newSecretBytes = 32
	maxSecretBytes = 1024
)

// Key is a parsed HMAC secret or ed25519 private key, ready for Sign.
type Key struct {
	secret  []byte
	private ed25519.PrivateKey
}

// Format keeps a Key that is printed by mistake out of the logs.
func (Key) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[redacted]") }

// NewSecret returns a random secret, in the form that the profile's receivers expect.
func (p *Profile) NewSecret() string {
	if p.signature.key == keyBase64 {
		return secretPrefix + base64.StdEncoding.EncodeToString(random(newSecretBytes))
	}
	return secretPrefix + hex.EncodeToString(random(newSecretBytes))
}

// ParseSecret turns a secret into the profile's HMAC key. The error never holds the secret.
func (p *Profile) ParseSecret(secret string) (Key, error) {
	switch {
	case secret == "" || len(secret) > maxSecretBytes:
		return Key{}, fmt.Errorf("a secret must have 1 to %d bytes", maxSecretBytes)
	case strings.ContainsRune(secret, 0):
		return Key{}, errors.New("a secret cannot hold a NUL character")
	case p.signature.key == keyText:
		return Key{secret: []byte(secret)}, nil
	}
	key, err := decodeBase64(strings.TrimPrefix(secret, secretPrefix))
	if err != nil || len(key) == 0 {
		return Key{}, errors.New("a secret in this profile must be a base64 key after the whsec prefix, with nothing before it")
	}
	return Key{secret: key}, nil
}

// NewKeyPair returns a random ed25519 private key (whsk_…) and its public key (whpk_…).
func NewKeyPair() (private, public string) {
	seed := random(ed25519.SeedSize)
	return privateKeyPrefix + base64.StdEncoding.EncodeToString(seed), encodePublicKey(ed25519.NewKeyFromSeed(seed))
}

// PublicKey returns the whpk_ form of a private key's public half.
func PublicKey(private string) (string, error) {
	key, err := ParsePrivateKey(private)
	if err != nil {
		return "", err
	}
	return encodePublicKey(key.private), nil
}

// ParsePrivateKey reads an ed25519 seed, alone or followed by its public key: senders store
// both forms. The error never holds the key.
func ParsePrivateKey(private string) (Key, error) {
	raw, err := decodeBase64(strings.TrimPrefix(private, privateKeyPrefix))
	if err != nil || len(raw) != ed25519.SeedSize && len(raw) != ed25519.PrivateKeySize {
		return Key{}, errors.New("a private key must be 32 or 64 bytes in base64 after the whsk prefix")
	}
	key := ed25519.NewKeyFromSeed(raw[:ed25519.SeedSize])
	if !bytes.HasPrefix(key, raw) {
		return Key{}, errors.New("the second half of the private key is not its public key; check that it was copied whole")
	}
	return Key{private: key}, nil
}

func encodePublicKey(key ed25519.PrivateKey) string {
	return publicKeyPrefix + base64.StdEncoding.EncodeToString(key[ed25519.SeedSize:])
}

// decodeBase64 does without padding, as some receivers' libraries do.
func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
