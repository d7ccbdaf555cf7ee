package rig

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// Answer is what the HTTP API replied.
type Answer struct {
	Status int
	Header http.Header
	Body   string

	t       *testing.T
	request string
	err     error
}

func (a Answer) String() string { return fmt.Sprintf("%s\n→ %d %.600s", a.request, a.Status, a.Body) }

// Expect ends the test unless the answer is JSON with this status, and returns the JSON.
func (a Answer) Expect(status int) gjson.Result {
	a.t.Helper()
	require.NoError(a.t, a.err, a.request)
	require.Equal(a.t, status, a.Status, a)
	require.True(a.t, gjson.Valid(a.Body), a)
	return gjson.Parse(a.Body)
}

// Problem checks that the answer is a problem document whose detail mentions each of the words.
func (a Answer) Problem(status int, code string, mentions ...string) {
	a.t.Helper()
	problem := a.Expect(status)
	assert.Equal(a.t, "application/problem+json", a.Header.Get("Content-Type"), a)
	assert.Equal(a.t, code, problem.Get("code").String(), a)
	assert.EqualValues(a.t, status, problem.Get("status").Value(), a)
	for _, member := range []string{"type", "title", "detail"} {
		assert.NotEmpty(a.t, problem.Get(member).String(), "%s of %s", member, a)
	}
	for _, word := range mentions {
		assert.Contains(a.t, problem.Get("detail").String(), word, a)
	}
}

// Has checks that a record has each of the members, with that value. A name is a gjson
// path such as "attempt_history.#.http_status", and nil stands for null.
func Has(t *testing.T, record gjson.Result, members JSON) {
	t.Helper()
	assert.NoError(t, differences(record, members))
}

// Column returns one member of each record.
func Column(records []gjson.Result, path string) []string {
	values := make([]string, len(records))
	for i, record := range records {
		values[i] = record.Get(path).String()
	}
	return values
}
