package subscription

import (
	"errors"

	"github.com/postrider-dev/postrider/internal/filter"
)

// filter returns the draft's filter as it is read back: nil for none.
func (d Draft) filter() []byte {
	if len(d.Filter) == 0 {
		return nil
	}
	return d.Filter
}

func validateFilter(field string, raw []byte) error {
	if len(raw) == 0 {
		return nil
	}
	_, err := filter.Parse(raw)
	if mistake, ok := errors.AsType[*filter.Error](err); ok {
		return mistake.Refusal(field)
	}
	return err
}
