package area

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider-dev/postrider/internal/parcel"
)

// Value returns the filter_value, with canonical ids and padded codes.
func (a *Area) Value() []byte {
	switch a.kind {
	case kindState:
		return fmt.Appendf(nil, `{%q:%q}`, kindState, a.state)
	case kindCounty:
		return fmt.Appendf(nil, `{%q:%q,%q:%q}`, kindState, a.state, kindCounty, a.county)
	}
	ids := make([]string, len(a.parcels))
	for i, id := range a.parcels {
		ids[i] = quote(id.String())
	}
	return fmt.Appendf(nil, `{%q:[%s]}`, kindParcels, strings.Join(ids, ","))
}

// Filter returns the ordinary filter that matches the area's events. It does not depend on the order of the parcels.
func (a *Area) Filter() []byte {
	switch a.kind {
	case kindState:
		return fmt.Appendf(nil, `{%s}`, hasCode(parcel.StateMember, a.state))
	case kindCounty:
		return fmt.Appendf(nil, `{%s}`, inCounty(a.state, a.county))
	}
	numbers := map[string][]string{} // by the county's conditions
	for _, id := range a.parcels {
		county := inCounty(id.State, id.County)
		numbers[county] = append(numbers[county], spellings(id.Number)...)
	}
	var branches [][]byte
	for _, county := range slices.Sorted(maps.Keys(numbers)) {
		slices.Sort(numbers[county])
		branches = append(branches, fmt.Appendf(nil, `{%s,%s}`, county, oneOf(parcel.NumberMember, numbers[county])))
	}
	return fmt.Appendf(nil, `{"$or":[%s]}`, bytes.Join(branches, []byte(",")))
}

func inCounty(state, county string) string {
	return hasCode(parcel.StateMember, state) + "," + hasCode(parcel.CountyMember, county)
}

// hasCode accepts a code as a number, and as a string with any of its leading zeros.
func hasCode(member, code string) string {
	var values []string
	for start := len(code) - 1; start >= 0; start-- {
		if strings.Trim(code[:start], "0") == "" {
			values = append(values, spellings(code[start:])...)
		}
	}
	return oneOf(member, values)
}

// spellings returns text as a JSON string, after the JSON number that is written the same way, if there is one.
func spellings(text string) []string {
	if strings.Trim(text, "0123456789") == "" && (text == "0" || text[0] != '0') {
		return []string{text, quote(text)}
	}
	return []string{quote(text)}
}

func oneOf(member string, values []string) string {
	return fmt.Sprintf(`%q:{"$in":[%s]}`, member, strings.Join(values, ","))
}

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // it fails only for broken UTF-8, which Parse refuses
	return string(quoted)
}
