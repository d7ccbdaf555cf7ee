package keyring

import (
	"fmt"

	"google.golang.org/protobuf/proto"
)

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
