package subscription

import (
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Signature names the way in which a subscription's deliveries are signed.
type Signature string

// The signatures that a subscription may ask for.
const (
	HMAC    Signature = "hmac"
	Ed25519 Signature = "ed25519"
)

// signing is a new key, with the part that the receiver verifies with: the secret or the public key.
type signing struct {
	key               *peerv1.SigningKey
	secret, publicKey *string
}

func newSigning(signature Signature, contract *profile.Profile) signing {
	if signature == Ed25519 {
		private, public := profile.NewKeyPair()
		return signing{key: &peerv1.SigningKey{Kind: &peerv1.SigningKey_Ed25519PrivateKey{Ed25519PrivateKey: private}}, publicKey: &public}
	}
	secret := contract.NewSecret()
	return signing{key: &peerv1.SigningKey{Kind: &peerv1.SigningKey_HmacSecret{HmacSecret: secret}}, secret: &secret}
}
