// Package parcel owns the identity of a land parcel: its state, its county and its number there.
package parcel

import (
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
)

// The members of an event's data that place it, and the digits in the two codes.
const (
	StateMember  = "state_fips"
	CountyMember = "county_fips"
	NumberMember = "parcel_id"

	StateDigits  = 2
	CountyDigits = 3
)

// ID identifies a parcel. Its codes have their leading zeros.
type ID struct{ State, County, Number string }

// String returns the canonical id, such as "06:037:5021-017-009".
func (id ID) String() string { return id.State + ":" + id.County + ":" + id.Number }

// Parse reads a canonical id, whose codes may lack their leading zeros. The number may hold colons.
func Parse(text string) (ID, bool) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) < 3 {
		return ID{}, false
	}
	return newID(parts[0], parts[1], parts[2])
}

func newID(state, county, number string) (ID, bool) {
	state, hasState := Code(state, StateDigits)
	county, hasCounty := Code(county, CountyDigits)
	if !hasState || !hasCounty || number == "" {
		return ID{}, false
	}
	return ID{State: state, County: county, Number: number}, true
}

// Code gives a state or county code its leading zeros. It reports false if text is not such a code.
func Code(text string, digits int) (string, bool) {
	if text == "" || len(text) > digits || strings.Trim(text, "0123456789") != "" {
		return "", false
	}
	return strings.Repeat("0", digits-len(text)) + text, true
}

// Of returns the one parcel that an event's data is about. A filter matches any item of an array
// and any value of a repeated key, so where those differ it reports false: it could name the wrong parcel.
func Of(data []byte) (ID, bool) {
	values := map[string][]string{StateMember: nil, CountyMember: nil, NumberMember: nil}
	gjson.ParseBytes(data).ForEach(func(name, value gjson.Result) bool {
		if earlier, wanted := values[name.Str]; wanted {
			for _, item := range value.Array() { // of any other value, just itself
				earlier = append(earlier, Text(item))
			}
			values[name.Str] = earlier
		}
		return true
	})
	return newID(sole(values[StateMember]), sole(values[CountyMember]), sole(values[NumberMember]))
}

func sole(values []string) string {
	if values = slices.Compact(values); len(values) != 1 {
		return ""
	}
	return values[0]
}

// Text returns a string as it is, and a number in plain digits, however it was written. Anything else is empty.
func Text(value gjson.Result) string {
	const longest = 128 // bounds the digits and the exponent, and so the work
	if value.Type != gjson.Number || len(value.Raw) > longest {
		return value.Str
	}
	number, err := decimal.NewFromString(value.Raw)
	if err != nil || max(number.Exponent(), -number.Exponent()) > longest {
		return ""
	}
	return number.String()
}
