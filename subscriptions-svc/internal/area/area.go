// Package area owns the three filter kinds of /api/v1, which choose events by
// place: how they are read, resolved against the parcel directory, and compiled to ordinary filters.
package area

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/filter"
	"github.com/postrider-dev/postrider/internal/parcel"
)

// Each kind is named after the member of filter_value that sets it apart.
const (
	kindParcels = "parcel_ids"
	kindState   = parcel.StateMember
	kindCounty  = parcel.CountyMember
)

const (
	maxParcels     = 1000
	maxNumberBytes = 128
)

// Area is a state, a county or a list of parcels.
type Area struct {
	kind          string
	state, county string
	// A bare number has no codes until Resolve.
	parcels []parcel.ID
}

// Parse reads a filter_kind and its filter_value. Resolve the result before asking for its Value or Filter.
func Parse(kind string, value []byte) (*Area, error) {
	wanted, ok := map[string][]string{kindParcels: {kindParcels}, kindState: {kindState}, kindCounty: {kindState, kindCounty}}[kind]
	if !ok {
		return nil, fault.Invalid("filter_kind: must be %s, %s or %s", kindParcels, kindState, kindCounty)
	}
	members, err := readMembers(value, wanted)
	if err != nil {
		return nil, err
	}
	a := &Area{kind: kind}
	if kind == kindParcels {
		a.parcels, err = readParcels(members[kindParcels])
	} else {
		a.state, err = readCode(members, kindState, parcel.StateDigits)
	}
	if kind == kindCounty && err == nil {
		a.county, err = readCode(members, kindCounty, parcel.CountyDigits)
	}
	return a, err
}

// Kind returns the filter_kind.
func (a *Area) Kind() string { return a.kind }

func readMembers(value []byte, wanted []string) (map[string]gjson.Result, error) {
	if len(value) > filter.MaxBytes {
		return nil, fault.New(fault.TooLarge, "filter_value: it is %d bytes, and the limit is %d; split it between endpoints", len(value), filter.MaxBytes)
	}
	object, names := gjson.ParseBytes(value), strings.Join(wanted, " and ")
	if !jsontext.Value(value).IsValid() || !object.IsObject() {
		return nil, fault.Invalid("filter_value: must be a JSON object with %s, in which no name is repeated", names)
	}
	members := object.Map()
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(wanted, name) {
			return nil, fault.Invalid("filter_value: unknown member %.200q; this filter_kind takes only %s", name, names)
		}
	}
	return members, nil
}

func readCode(members map[string]gjson.Result, name string, digits int) (string, error) {
	code, ok := parcel.Code(parcel.Text(members[name]), digits)
	if !ok {
		return "", fault.Invalid("filter_value.%s: must be a code of 1 to %d digits, as a string or a number", name, digits)
	}
	return code, nil
}

func readParcels(list gjson.Result) ([]parcel.ID, error) {
	items := list.Array()
	if !list.IsArray() || len(items) == 0 || len(items) > maxParcels {
		return nil, fault.Invalid("filter_value.parcel_ids: must be an array of 1 to %d parcels", maxParcels)
	}
	parcels := make([]parcel.ID, len(items))
	for i, item := range items {
		var err error
		if parcels[i], err = readParcel(parcel.Text(item)); err != nil {
			return nil, fault.Invalid("filter_value.parcel_ids[%d]: %v", i, err)
		}
	}
	return parcels, nil
}

// readParcel takes whatever is not a canonical id for a bare number. It drops
// the space around the text, which a list cut from a file often has.
func readParcel(text string) (parcel.ID, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	id, canonical := parcel.Parse(text)
	if !canonical {
		id.Number = text
	}
	switch {
	case text == "":
		return id, errors.New(`must be an id such as "06:037:5021-017-009"`)
	case len(id.Number) > maxNumberBytes:
		return id, fmt.Errorf("a parcel number has at most %d bytes", maxNumberBytes)
	case strings.ContainsFunc(text, unicode.IsControl):
		return id, errors.New("must not contain NUL or another control character")
	}
	return id, nil
}
