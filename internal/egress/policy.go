package egress

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Policy is what a profile asks of a public destination. The zero Policy is HTTPS on any port.
type Policy struct {
	AllowHTTP bool
	// Ports is empty for any port.
	Ports []uint16
}

// Admits reports whether u's scheme and port may be used with a public address.
func (p Policy) Admits(u *url.URL) bool {
	return p.admitsScheme(u) && p.admitsPort(u)
}

func (p Policy) admitsScheme(u *url.URL) bool {
	return u.Scheme == "https" || p.AllowHTTP && u.Scheme == "http"
}

func (p Policy) admitsPort(u *url.URL) bool {
	return len(p.Ports) == 0 || slices.Contains(p.Ports, portOf(u))
}

// refusal says why Admits is false, and is nil when it is true.
func (p Policy) refusal(u *url.URL) error {
	if !p.admitsScheme(u) {
		return fmt.Errorf("%w: plain HTTP is not accepted; use an https:// URL", ErrDenied)
	}
	if !p.admitsPort(u) {
		ports := make([]string, len(p.Ports))
		for i, port := range p.Ports {
			ports[i] = strconv.Itoa(int(port))
		}
		return fmt.Errorf("%w: port %d is not accepted; use port %s", ErrDenied, portOf(u), strings.Join(ports, " or "))
	}
	return nil
}
