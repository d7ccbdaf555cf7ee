package parcel_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/parcel"
)

func requireParcel(t *testing.T, want string, got parcel.ID, ok bool, input string) {
	t.Helper()
	require.Equal(t, want != "", ok, input)
	if ok {
		require.Equal(t, want, got.String(), input)
	}
}

func TestACanonicalIDGetsItsZerosAndKeepsItsNumber(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"06:037:5021-017": "06:037:5021-017",
		"6:37:007":        "06:037:007",
		"06:037:a:b:":     "06:037:a:b:",
		"06:037:":         "",
		"06:037":          "",
		"006:037:1":       "",
		"06:0037:1":       "",
		"CA:037:1":        "",
		"-6:037:1":        "",
		"::1":             "",
	} {
		id, ok := parcel.Parse(text)
		requireParcel(t, want, id, ok, text)
	}
}

func TestAnEventNamesTheSameParcelHoweverItSpellsIt(t *testing.T) {
	t.Parallel()
	for data, want := range map[string]string{
		`{"state_fips": "06", "county_fips": "037", "parcel_id": "A\u002d1"}`:   "06:037:A-1",
		`{"state_fips": 6, "county_fips": "37", "parcel_id": 9007199254740993}`: "06:037:9007199254740993",
		`{"state_fips": 6.0, "county_fips": 3.7e1, "parcel_id": 1e3}`:           "06:037:1000",
		`{"state_fips": 6.5, "county_fips": 37, "parcel_id": "1"}`:              "",
		`{"state_fips": 6, "county_fips": 37, "parcel_id": 1e999999999}`:        "",
		`{"state_fips": 6, "county_fips": 37, "parcel_id": null}`:               "",
		`{"state_fips": 6, "parcel_id": "1"}`:                                   "",
		`[]`:                                                                    "",
	} {
		id, ok := parcel.Of([]byte(data))
		requireParcel(t, want, id, ok, data)
	}
}

func TestAnEventAboutSeveralParcelsNamesNone(t *testing.T) {
	t.Parallel()
	for members, want := range map[string]string{
		`"parcel_id": ["a"]`:                 "06:037:a",
		`"parcel_id": "a", "parcel_id": "a"`: "06:037:a",
		`"parcel_id": ["a", "b"]`:            "",
		`"parcel_id": "a", "parcel_id": "b"`: "",
		`"parcel_id": "a", "state_fips": 48`: "",
	} {
		id, ok := parcel.Of([]byte(`{"state_fips": 6, "county_fips": 37, ` + members + `}`))
		requireParcel(t, want, id, ok, members)
	}
}
