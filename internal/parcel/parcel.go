// Package parcel owns the identity of a land parcel: its state, its county and its number there.
package parcel

import (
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

// Code gives a state or county code its leading zeros. It reports false if text is not such a code.
func Code(text string, digits int) (string, bool) {
	if text == "" || len(text) > digits || strings.Trim(text, "0123456789") != "" {
		return "", false
	}
	return strings.Repeat("0", digits-len(text)) + text, true
}

// Of returns the parcel that an event's data is about.
func Of(data []byte) (ID, bool) {
	members := gjson.GetManyBytes(data, StateMember, CountyMember, NumberMember)
	state, hasState := Code(spell(members[0]), StateDigits)
	county, hasCounty := Code(spell(members[1]), CountyDigits)
	id := ID{State: state, County: county, Number: spell(members[2])}
	return id, hasState && hasCounty && id.Number != ""
}

// spell returns a string as it is, and a number in plain digits, however it was written.
func spell(value gjson.Result) string {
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
