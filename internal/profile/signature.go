package profile

type keyEncoding string

const (
	keyText   keyEncoding = "text"
	keyBase64 keyEncoding = "base64"
)

// signature says what is signed, with which reading of the secret, and how the result is sent.
type signature struct {
	header string
	key    keyEncoding
	signed template
	value  template
}

// SupportsEd25519 reports whether the profile signs as Standard Webhooks does, the one
// scheme that defines an asymmetric signature.
func (p *Profile) SupportsEd25519() bool {
	s := p.signature
	return s.header == "Webhook-Signature" && s.key == keyBase64 &&
		s.signed.source() == "{event_id}.{seconds}.{body}" && s.value.source() == "v1,{base64}"
}

func decodeSignature(v value) (signature, error) {
	var s signature
	err := fields{
		"header": into(&s.header, headerName),
		"key":    into(&s.key, oneOf(keyText, keyBase64)),
		"signed": into(&s.signed, func(v value) (template, error) { return decodeTemplate(v, varBody) }),
		"value":  into(&s.value, func(v value) (template, error) { return decodeHeaderTemplate(v, varHex, varBase64) }),
	}.decode(v)

	const missing = "%s is missing; a signature replaces its parent's, so it needs header, key, signed and value"
	switch {
	case err != nil:
	case s.header == "":
		err = v.errorf(missing, "header")
	case s.key == "":
		err = v.errorf(missing, "key")
	case s.signed == nil:
		err = v.errorf(missing, "signed")
	case s.value == nil:
		err = v.errorf(missing, "value")
	}
	return s, err
}

func headerName(v value) (string, error) {
	name, err := settableHeader(v.text())
	if err != nil {
		return "", v.errorf("%w", err)
	}
	return name, nil
}
