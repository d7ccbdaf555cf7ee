package request

import (
	"errors"
	"net/url"

	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/fault"
)

// ParseURL reads the destination in a request's field, or refuses it in that field's name.
func ParseURL(field, raw string) (*url.URL, error) {
	destination, err := egress.ParseURL(raw)
	if invalid, ok := errors.AsType[*egress.URLError](err); ok {
		return nil, fault.Invalid("%s: %s", field, invalid.Problem)
	}
	return destination, err
}
