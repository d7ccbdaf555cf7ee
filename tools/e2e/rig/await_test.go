package rig

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// Most assertions of the end-to-end tests rest on this comparison.
func TestMembersMustExistAndEqualInValueAndType(t *testing.T) {
	t.Parallel()
	record := gjson.Parse(`{"count": 1, "unset": null, "none": [], "by": {"a": 1, "b": 2}, "list": [{"n": 1}, {"n": 2}]}`)

	assert.NoError(t, differences(record, JSON{"count": 1, "unset": nil, "none": []any{}, "by": JSON{"b": 2, "a": 1}, "list.#.n": []int{1, 2}}))
	for _, wrong := range []JSON{
		{"count": 2}, {"count": "1"}, {"absent": nil}, {"unset": 0}, {"none": nil}, {"by": JSON{"a": 1}}, {"list.#.n": []int{2, 1}},
	} {
		assert.Error(t, differences(record, wrong), wrong)
	}
}
