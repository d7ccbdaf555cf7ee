// Package origin owns the address at which browsers reach the gateway.
package origin

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// Public is a scheme and a host. Left empty, it is taken from each request.
type Public string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Public) UnmarshalText(text []byte) error {
	trimmed := strings.TrimSuffix(string(text), "/")
	u, err := url.Parse(trimmed)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || trimmed != u.Scheme+"://"+u.Host {
		return errors.New("must be a scheme and a host with no path, such as https://webhooks.example.com")
	}
	*p = Public(trimmed)
	return nil
}

// Of returns the origin for a request.
func (p Public) Of(r *http.Request) string {
	switch {
	case p != "":
		return string(p)
	case r.TLS != nil, r.Header.Get("X-Forwarded-Proto") == "https":
		return "https://" + r.Host
	default:
		return "http://" + r.Host
	}
}
