package watch

import (
	"encoding/json"
	"regexp"

	"github.com/shopspring/decimal"

	"github.com/postrider-dev/postrider/internal/fault"
)

const (
	maxWholeDigits    = 20
	maxFractionDigits = 18
	maxPriceBytes     = 100
)

// priceSyntax bounds the exponent, so that no arithmetic on a price is slow.
var priceSyntax = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?$`)

// parsePrice reads a JSON number, or a JSON string that holds one, without rounding.
func parsePrice(field string, raw []byte) (decimal.Decimal, error) {
	malformed := fault.Invalid(`%s: must be a decimal such as 249.99 or "249.99", with at most %d digits before the point and %d after`,
		field, maxWholeDigits, maxFractionDigits)
	if len(raw) > maxPriceBytes {
		return decimal.Zero, malformed
	}
	var text json.Number
	if json.Unmarshal(raw, &text) != nil || !priceSyntax.MatchString(text.String()) {
		return decimal.Zero, malformed
	}
	price, err := decimal.NewFromString(text.String())
	switch {
	case err != nil:
		return decimal.Zero, malformed
	case price.IsNegative():
		return decimal.Zero, fault.Invalid("%s: must not be negative", field)
	case price.GreaterThanOrEqual(decimal.New(1, maxWholeDigits)), !price.Shift(maxFractionDigits).IsInteger():
		return decimal.Zero, malformed
	}
	return price, nil
}
