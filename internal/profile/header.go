package profile

import (
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// header is one that the profile sets on every request. Its name is in canonical form.
type header struct {
	name  string
	value template
}

// CheckCustomHeader says why a subscription may not add this header, or returns nil.
// The error never holds the value, which is often a credential.
func (p *Profile) CheckCustomHeader(name, value string) error {
	canonical, err := settableHeader(name)
	switch {
	case err != nil:
		return err
	case canonical == p.signature.header || p.setsHeader(canonical):
		return fmt.Errorf("%s is set by Postrider on every delivery; use another name", name)
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of %s holds a line break or a control character; remove it", name)
	}
	return nil
}

func (p *Profile) setsHeader(canonical string) bool { return hasHeader(p.headers, canonical) }

func hasHeader(headers []header, canonical string) bool {
	return slices.ContainsFunc(headers, func(h header) bool { return h.name == canonical })
}

// settableHeader returns name in canonical form, unless it is malformed or belongs to HTTP itself.
func settableHeader(name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "", fmt.Errorf("%.64q is not a header name; use letters, digits and hyphens", name)
	}
	canonical := textproto.CanonicalMIMEHeaderKey(name)
	if strings.HasPrefix(canonical, "Content-") {
		return "", fmt.Errorf("%s describes the body and cannot be set; remove it", name)
	}
	switch canonical {
	case "Host", "Expect", "Connection", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
		"Http2-Settings", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization":
		return "", fmt.Errorf("%s controls the connection and cannot be set; remove it", name)
	}
	return canonical, nil
}

func decodeHeaders(v value) ([]header, error) {
	members, err := v.members()
	if err != nil {
		return nil, err
	}
	var headers []header
	for _, name := range sortedKeys(members) {
		member := members[name]
		canonical, err := settableHeader(name)
		if err != nil {
			return nil, member.errorf("%w", err)
		}
		if hasHeader(headers, canonical) {
			return nil, member.errorf("this header appears twice; names ignore case")
		}
		t, err := decodeHeaderTemplate(member)
		if err != nil {
			return nil, err
		}
		headers = append(headers, header{canonical, t})
	}
	return headers, nil
}
