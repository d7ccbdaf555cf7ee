package request

import (
	"net/url"
	"strings"

	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/fault"
)

// ParseURL reads the destination in a request's field, or refuses it in that field's name.
func ParseURL(field, raw string) (*url.URL, error) {
	destination, err := egress.ParseURL(raw)
	if err != nil {
		return nil, fault.Invalid("%s: %s", field, strings.TrimPrefix(err.Error(), egress.ErrInvalidURL.Error()+": "))
	}
	return destination, nil
}
