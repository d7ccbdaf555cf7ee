package profile

import (
	"google.golang.org/protobuf/types/known/durationpb"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Contract returns what the profile's receivers need to know.
func (p *Profile) Contract() *postriderv1.Contract {
	headers := make(map[string]string, len(p.headers))
	for _, h := range p.headers {
		headers[h.name] = h.value.source()
	}
	return &postriderv1.Contract{
		Profile:         p.Name,
		Headers:         headers,
		SignatureHeader: p.signature.header,
		Key:             string(p.signature.key),
		Signed:          p.signature.signed.source(),
		Value:           p.signature.value.source(),
		Ed25519:         p.SupportsEd25519(),
		RotationOverlap: durationpb.New(p.RotationOverlap),
		Timeout:         durationpb.New(p.Timeout),
		CancelOnChange:  p.CancelOnChange,
	}
}
