package area_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/filter"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/area"
)

func resolved(t *testing.T, kind, value string) *area.Area {
	t.Helper()
	a, err := area.Parse(kind, []byte(value))
	require.NoError(t, err)
	require.NoError(t, a.Resolve(area.Known{"77": {{State: "06", County: "037", Number: "77"}}}))
	return a
}

func parcels(n int) string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprintf(`"06:%03d:%d"`, i%1000, i)
	}
	return `{"parcel_ids": [` + strings.Join(ids, ",") + `]}`
}

func TestAnAreaCompilesToAFilterForEverySpelling(t *testing.T) {
	t.Parallel()
	const state, county = `"state_fips":{"$in":[6,"6","06"]}`, `"county_fips":{"$in":[37,"37","037"]}`
	for _, c := range []struct{ kind, value, shown, filter string }{
		{"state_fips", `{"state_fips": 6}`, `{"state_fips":"06"}`, `{` + state + `}`},
		{"state_fips", `{"state_fips": "6"}`, `{"state_fips":"06"}`, `{` + state + `}`},
		{"state_fips", `{"state_fips": "40"}`, `{"state_fips":"40"}`, `{"state_fips":{"$in":[40,"40"]}}`},
		{"county_fips", `{"county_fips": 37, "state_fips": "06"}`, `{"state_fips":"06","county_fips":"037"}`, `{` + state + `,` + county + `}`},
		{
			"parcel_ids", `{"parcel_ids": ["6:37:a:\"b", "77", 77, "06:037:77\r", "06:1:007"]}`,
			`{"parcel_ids":["06:037:a:\"b","06:037:77","06:001:007"]}`,
			`{"$or":[{` + state + `,"county_fips":{"$in":[1,"1","01","001"]},"parcel_id":{"$in":["007"]}},
				{` + state + `,` + county + `,"parcel_id":{"$in":["77","a:\"b",77]}}]}`,
		},
	} {
		a := resolved(t, c.kind, c.value)
		require.JSONEq(t, c.shown, string(a.Value()))
		require.JSONEq(t, c.filter, string(a.Filter()))
	}
}

func TestTheLongestListCompilesPastTheLimitOnWrittenFilters(t *testing.T) {
	t.Parallel()
	compiled := resolved(t, "parcel_ids", parcels(1000)).Filter()
	require.Greater(t, len(compiled), filter.MaxBytes)
	_, err := filter.ParseStored(compiled)
	require.NoError(t, err)
}

func TestABadValueIsRefusedWithItsPlace(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"zip", `{}`, "filter_kind:"},
		{"state_fips", `"06"`, "JSON object"},
		{"state_fips", `{"state_fips": 6, "state_fips": 7}`, "repeated"},
		{"state_fips", `{"state_fips": 6, "county_fips": 37}`, `unknown member "county_fips"`},
		{"state_fips", `{"state_fips": "CA"}`, "filter_value.state_fips:"},
		{"state_fips", `{"state_fips": 100}`, "filter_value.state_fips:"},
		{"county_fips", `{"state_fips": 6}`, "filter_value.county_fips:"},
		{"county_fips", `{"county_fips": 37}`, "filter_value.state_fips:"},
		{"parcel_ids", `{"parcel_ids": "06:037:1"}`, "array of 1 to 1000"},
		{"parcel_ids", parcels(0), "array of 1 to 1000"},
		{"parcel_ids", parcels(1001), "array of 1 to 1000"},
		{"parcel_ids", `{"parcel_ids": ["1", null]}`, "parcel_ids[1]:"},
		{"parcel_ids", `{"parcel_ids": ["a\u0000"]}`, "NUL"},
		{"parcel_ids", `{"parcel_ids": ["` + strings.Repeat("1", 129) + `"]}`, "128 bytes"},
	} {
		_, err := area.Parse(c[0], []byte(c[1]))
		refusal, ok := fault.From(err)
		require.True(t, ok, c[1])
		require.Equal(t, fault.InvalidRequest, refusal.Code)
		require.Contains(t, refusal.Detail, c[2])
	}
}
