// Package keyring encrypts secrets at rest under keys that can be rotated.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
)

const (
	keySize = 32
	// tagSize is the length of the key's fingerprint, which starts every sealed value.
	tagSize = 4
)

// ErrUnreadable means that no key in the ring opens a sealed value.
var ErrUnreadable = errors.New("no encryption key opens this value")

// Ring seals with its first key and opens with any of them, using AES-256-GCM.
type Ring struct{ keys []key }

type key struct {
	tag  [tagSize]byte
	aead cipher.AEAD
}

// NewKey returns a random key in the form that UnmarshalText reads.
func NewKey() string {
	raw := make([]byte, keySize)
	rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

// UnmarshalText reads comma-separated keys, newest first, each 32 bytes in base64.
func (r *Ring) UnmarshalText(text []byte) error {
	r.keys = nil
	for i, encoded := range strings.Split(string(text), ",") {
		raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		if err != nil || len(raw) != keySize {
			return fmt.Errorf("encryption key %d must be 32 bytes in base64; make one with: openssl rand -base64 32", i+1)
		}
		block, err := aes.NewCipher(raw)
		if err != nil {
			return err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return err
		}
		sum := sha256.Sum256(raw)
		r.keys = append(r.keys, key{tag: [tagSize]byte(sum[:]), aead: aead})
	}
	return nil
}

// Seal encrypts plain for one owner, such as a subscription's id. A value
// copied to another owner's row does not open there.
func (r Ring) Seal(plain []byte, owner string) []byte {
	newest := r.keys[0]
	return newest.aead.Seal(slices.Clone(newest.tag[:]), nil, plain, []byte(owner))
}

// Open decrypts what Seal made for the same owner.
func (r Ring) Open(sealed []byte, owner string) ([]byte, error) {
	for _, k := range r.keys {
		if len(sealed) < tagSize || [tagSize]byte(sealed) != k.tag {
			continue
		}
		if plain, err := k.aead.Open(nil, nil, sealed[tagSize:], []byte(owner)); err == nil {
			return plain, nil
		}
	}
	return nil, ErrUnreadable
}

// SealMessage encodes a message and seals it for its owner.
func (r Ring) SealMessage(message proto.Message, owner string) ([]byte, error) {
	plain, err := proto.Marshal(message)
	if err != nil {
		return nil, fmt.Errorf("encode a secret: %w", err)
	}
	return r.Seal(plain, owner), nil
}

// OpenMessage opens what SealMessage made, into message.
func (r Ring) OpenMessage(sealed []byte, owner string, message proto.Message) error {
	plain, err := r.Open(sealed, owner)
	if err != nil {
		return err
	}
	return proto.Unmarshal(plain, message)
}
