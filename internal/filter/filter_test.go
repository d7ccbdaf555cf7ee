package filter

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mustParse(t *testing.T, source string) *Filter {
	t.Helper()
	f, err := Parse([]byte(source))
	require.NoError(t, err, source)
	return f
}

func TestFiltersMatchWhatTheySay(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		filter  string
		yes, no []string
	}{
		{`{}`, []string{`{}`, `1`}, nil},
		{`{"a":1}`, []string{`{"a":1.0}`, `{ "a" : 10e-1 }`, `{"a":[2,[1]]}`, `{"\u0061":1}`, `{"a":2,"a":1}`, `[{"a":1}]`}, []string{`{"a":"1"}`, `{"a":{"a":1}}`, `{"a":true}`, `{"b":"\\\",\"a\":1"}`, `1`, ``}},
		{`{"a":7615917337495251231}`, []string{`{"a":7.615917337495251231e18}`}, []string{`{"a":7615917337495251230}`}},
		{`{"a":"é\n"}`, []string{`{"b":"\\","c":["]}"],"a":"\u00e9\n"}`}, []string{`{"a":"É\n"}`}},
		{`{"a":null}`, []string{`{"a":null}`}, []string{`{}`, `{"a":"null"}`, `{"a":false}`}},
		{`{"a.b":1}`, []string{`{"a":[{"b":2},[{"b":[1]}]]}`}, []string{`{"a.b":1}`, `{"a":1}`, `{"b":1}`}},
		{`{"a\\.b":1,"\\$c":2,"*?#@|":3}`, []string{`{"a.b":1,"$c":2,"*?#@|":3}`}, []string{`{"a":{"b":1},"$c":2,"*?#@|":3}`}},
		{`{"a":{"$exists":true},"a.b":{"$exists":false}}`, []string{`{"a":null}`, `{"a":[]}`, `{"a":{}}`}, []string{`{}`, `{"a":{"b":[]}}`}},
		{`{"a":{"$ne":1}}`, []string{`{}`, `{"a":[]}`, `{"a":"1"}`}, []string{`{"a":[1,2]}`}},
		{`{"a":{"$in":[1,"x",true]}}`, []string{`{"a":true}`, `{"a":[5,6,7,8,"x"]}`}, []string{`{}`, `{"a":"true"}`}},
		{`{"a":{"$nin":[1,2]}}`, []string{`{}`, `{"a":3}`}, []string{`{"a":[3,2]}`}},
		{`{"a":{"$gte":1,"$lt":5}}`, []string{`{"a":1}`, `{"a":[0,4.999999999999999999999]}`}, []string{`{"a":5}`, `{"a":[0,9]}`, `{"a":"2"}`}},
		{`{"a":{"$gt":0}}`, []string{`{"a":1e999999999}`, `{"a":1e-99999999999999999999}`}, []string{`{"a":-0.0}`, `{"a":0e999}`, `{"a":-1e99999999999999999999}`, `{"a":"1"}`}},
		{`{"a":{"$lte":"2026-03-01"}}`, []string{`{"a":"2026-02-28T10:00:00Z"}`, `{"a":""}`}, []string{`{"a":"2026-03-01T00:00:00Z"}`, `{"a":1}`}},
		{`{"a":{"$prefix":"ab","$suffix":"é"}}`, []string{`{"a":"abé"}`, `{"a":["ab","é"]}`}, []string{`{"a":"acé"}`, `{"a":"abe"}`}},
		{`{"a":{"$text":"api CAFE\u0301 straße"}}`, []string{`{"a":"STRASSE: Café, REST-API"}`}, []string{`{"a":"strasse cafe api"}`, `{"a":"strasse café apis"}`, `{"a":["strasse café","api"]}`}},
		{`{"$or":[{"a":1},{"$and":[{"b":1},{"$not":{"c":1}}]}]}`, []string{`{"a":1,"c":1}`, `{"b":1}`}, []string{`{"b":1,"c":1}`, `{}`}},
	} {
		f := mustParse(t, c.filter)
		for _, data := range c.yes {
			assert.True(t, f.Matches([]byte(data)), "%s on %s", c.filter, data)
		}
		for _, data := range c.no {
			assert.False(t, f.Matches([]byte(data)), "%s on %s", c.filter, data)
		}
	}
	require.True(t, (*Filter)(nil).Matches(nil))
}

func TestNumbersCompareAsFractionsDo(t *testing.T) {
	t.Parallel()
	exact := map[Value]*big.Rat{}
	for _, sign := range []string{"", "-"} {
		for _, mantissa := range []string{"0", "0.0", "1", "1.0", "10", "0.1", "0.01", "0.12", "0.102", "12", "9.99", "99999999999999999999", "99999999999999999998"} {
			for _, exponent := range []string{"", "e0", "E+1", "e-1", "e2", "e-300", "e300"} {
				number := sign + mantissa + exponent
				fraction, _ := new(big.Rat).SetString(number)
				value := numberOf([]byte(number))
				exact[value] = fraction
				for other, otherFraction := range exact {
					require.Equal(t, fraction.Cmp(otherFraction), strings.Compare(string(value), string(other)), number)
				}
			}
		}
	}
}

func TestAMistakeIsPointedAt(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		`[]`:                                    "filter: a filter must be an object",
		`{"a":1} x`:                             "filter: it is not valid JSON",
		strings.Repeat("[", 60_000):             "filter: it is not valid JSON",
		`{"$or":[{},{"budget":{"$gte":true}}]}`: "filter.$or[1].budget.$gte: a bound must be",
		`{"$or":[ ]}`:                           "filter.$or: $or takes an array",
		`{"$not":[]}`:                           "filter.$not: a filter must be an object",
		`{"$nor":[]}`:                           "filter.$nor: unknown operator",
		`{"a":{"$regex":"x"}}`:                  "filter.a.$regex: unknown operator",
		`{"a":{"b":1}}`:                         "filter.a.b: this is not an operator",
		`{"a":{}}`:                              "filter.a: give a value",
		`{"a":[1]}`:                             "filter.a: it must be a string, a number",
		`{"a":{"$in":1}}`:                       "filter.a.$in: it must be an array",
		`{"a":{"$nin":[1,{}]}}`:                 "filter.a.$nin[1]: it must be a string",
		`{"a":{"$exists":1}}`:                   "filter.a.$exists: it must be true or false",
		`{"a":{"$prefix":1}}`:                   "filter.a.$prefix: it must be a string",
		`{"a":{"$text":" - "}}`:                 "filter.a.$text: it must have at least one word",
		`{"a":{"$gt":1,"$lt":"2"}}`:             "filter.a.$lt: the bounds of a range",
		`{"a":1e999999999}`:                     "filter.a: a number's exponent must be between -1000 and 1000",
		`{"a":1,"\u0061":2}`:                    "filter.a: this key is repeated",
		`{"a..b":1}`:                            "filter.a..b: a path is names",
	} {
		_, err := Parse([]byte(source))
		assert.ErrorContains(t, err, want)
	}
}

func TestLimitsAreExact(t *testing.T) {
	t.Parallel()
	nested := func(levels int) string {
		return strings.Repeat(`{"$not":`, levels-1) + "{}" + strings.Repeat("}", levels-1)
	}
	mustParse(t, nested(MaxDepth))
	_, err := Parse([]byte(nested(MaxDepth + 1)))
	require.ErrorContains(t, err, "at most 10 levels")

	sized := func(size int) string { return fmt.Sprintf(`{"a":%q}`, strings.Repeat("x", size-8)) }
	mustParse(t, sized(MaxBytes))
	_, err = Parse([]byte(sized(MaxBytes + 1)))
	var mistake *Error
	require.ErrorAs(t, err, &mistake)
	require.EqualValues(t, "too_large", mistake.Refusal("prefilter").Code)
	_, err = ParseStored([]byte(sized(MaxBytes + 1)))
	require.NoError(t, err)
}

func TestExplainGivesTheFailedConditionAsWritten(t *testing.T) {
	t.Parallel()
	f := mustParse(t, `{"a":1,"$and":[{"b":{"$gt":5.0}}],"$or":[{"c":1}]}`)
	for data, want := range map[string]*Mismatch{
		`{}`:                  {[]byte(`{"a":1}`), "a is missing"},
		`{"a":["1",2]}`:       {[]byte(`{"a":1}`), `a has the values "1", 2`},
		`{"a":1,"b":5}`:       {[]byte(`{"b":{"$gt":5.0}}`), "b is 5"},
		`{"a":1,"b":6}`:       {[]byte(`{"$or":[{"c":1}]}`), "none of the alternatives of $or holds"},
		`{"a":1,"b":6,"c":1}`: nil,
	} {
		assert.Equal(t, want, f.Explain([]byte(data)), data)
	}
}

func TestEqualIgnoresOnlyWhitespaceAndOrder(t *testing.T) {
	t.Parallel()
	require.True(t, Equal(nil, []byte(" { } ")))
	require.True(t, Equal([]byte(`{"a":1,"b":{"$gt":1,"$lt":2}}`), []byte(`{"b":{"$lt":2, "$gt":1}, "a":1}`)))
	require.False(t, Equal([]byte(`{"a":7615917337495251231}`), []byte(`{"a":7615917337495251230}`)))
}

func FuzzParse(f *testing.F) {
	f.Add(`{"a.b":{"$gte":1e3,"$nin":[null,"x"]},"$or":[{"c":{"$text":"é b"}},{"$not":{"d\\.e":true}}]}`, `{"a":[{"b":1000}],"c":"B É"}`)
	f.Add(`{"$and":[{"a":{"$prefix":"x","$suffix":"y","$exists":true}}]}`, `{"a":["x\"",{"`)
	f.Fuzz(func(t *testing.T, source, data string) {
		parsed, err := Parse([]byte(source))
		if err != nil {
			var mistake *Error
			require.ErrorAs(t, err, &mistake)
			return
		}
		mismatch := parsed.Explain([]byte(data))
		require.Equal(t, parsed.Matches([]byte(data)), mismatch == nil)
		if mismatch != nil {
			require.False(t, mustParse(t, string(mismatch.Condition)).Matches([]byte(data)), "the failed condition fails alone")
		}
	})
}
