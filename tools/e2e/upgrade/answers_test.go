//go:build linux

package upgrade

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// answers are the release's replies to requests that the current build must answer in the same way.
type answers []answer

type answer struct {
	ask    func() rig.Answer
	status int
	body   gjson.Result
}

// record makes a request, and keeps it with its answer.
func (a *answers) record(status int, ask func() rig.Answer) gjson.Result {
	body := ask().Expect(status)
	*a = append(*a, answer{ask, status, body})
	return body
}

// check makes every request again.
func (a *answers) check(t *testing.T) {
	t.Helper()
	for _, before := range *a {
		now := before.ask()
		assert.Empty(t, changes("", before.body, now.Expect(before.status)), now)
	}
	t.Logf("%d answers compared", len(*a))
}

// changes lists what differs between two answers. An object may gain members; an event's data may not change by a byte.
func changes(path string, before, after gjson.Result) (found []string) {
	switch {
	case before.IsObject() && after.IsObject() && path != ".data":
		members := after.Map()
		for name, value := range before.Map() {
			found = append(found, changes(path+"."+name, value, members[name])...)
		}
	case before.IsArray() && after.IsArray() && len(before.Array()) == len(after.Array()):
		items := after.Array()
		for i, item := range before.Array() {
			found = append(found, changes(fmt.Sprint(path, ".", i), item, items[i])...)
		}
	case before.Raw != after.Raw:
		found = append(found, fmt.Sprintf("%s was [%.300s], and is [%.300s]", path, before.Raw, after.Raw))
	}
	return found
}

func TestAnAnswerMayGainMembersAndChangeInNoOtherWay(t *testing.T) {
	t.Parallel()
	assert.Empty(t, changes("", gjson.Parse(`{"a":[{"b":1}],"c":null}`), gjson.Parse(`{"c":null,"a":[{"b":1,"new":2}],"new":3}`)))
	for before, after := range map[string]string{
		`{"a":1}`:          `{"a":"1"}`,
		`{"a":null}`:       `{}`,
		`{"a":[1]}`:        `{"a":[1,2]}`,
		`{"a":[1,2]}`:      `{"a":[2,1]}`,
		`{"a":[{"b":1}]}`:  `{"a":[{"b":2}]}`,
		`{"data":{"a":1}}`: `{"data":{"a": 1}}`,
	} {
		assert.NotEmpty(t, changes("", gjson.Parse(before), gjson.Parse(after)), "%s to %s", before, after)
	}
}
