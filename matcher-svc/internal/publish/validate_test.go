package publish

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestARefusalStartsWithItsField(t *testing.T) {
	t.Parallel()
	type request = postriderv1.PublishRequest
	for _, tc := range []struct {
		field string
		req   *request
	}{
		{"type", &request{Broadcast: true}},
		{"type", &request{Type: "order.*", Broadcast: true}},
		{"workspace_id", &request{Type: "a"}},
		{"workspace_id", &request{Type: "a", WorkspaceId: new("acme"), Broadcast: true}},
		{"workspace_id", &request{Type: "a", WorkspaceId: new(""), Broadcast: true}},
		{"workspace_id", &request{Type: "a", WorkspaceId: new("")}},
		{"id", &request{Type: "a", Broadcast: true, Id: new("")}},
		{"id", &request{Type: "a", Broadcast: true, Id: new("a.b")}},
		{"subject", &request{Type: "a", Broadcast: true, Subject: new("")}},
		{"subject", &request{Type: "a", Broadcast: true, Subject: new(strings.Repeat("é", 513))}},
		{"data", &request{Type: "a", Broadcast: true, Subject: new(strings.Repeat("é", 512))}},
	} {
		refusal := validate(tc.req)
		require.NotNil(t, refusal, tc.req)
		require.Equal(t, fault.InvalidRequest, refusal.Code)
		require.Regexp(t, "^"+tc.field+": ", refusal.Detail)
	}
}

func nested(levels int) string {
	return `{"a":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + `}`
}

func TestDataIsOneJSONObjectWithinTheLimits(t *testing.T) {
	t.Parallel()
	for _, data := range []string{
		`{}`, " {}\n", `{"a":1,"a":2}`, `{"a":"\ud800 \u0000"}`, `{"a":1e999999999}`, nested(100),
		`{"a":"\udc00` + strings.Repeat("{", 200) + `","a":[` + strings.Repeat("{},", 200) + `{}]}`,
	} {
		require.Nil(t, ValidateData([]byte(data)), data)
	}
	for data, reason := range map[string]string{
		``: "JSON object", `null`: "JSON object", `[]`: "JSON object", `"{}"`: "JSON object",
		`{"a":`: "not valid JSON", `{"a":01}`: "not valid JSON", "{\"a\":\"\x00\"}": "not valid JSON",
		`{}{}`: "goes on after byte 2", `{},`: "goes on after byte 2",
		"{\"a\":\"\xff\"}": "UTF-8",
		nested(101):        "100 levels", nested(400_000): "100 levels",
	} {
		refusal := ValidateData([]byte(data))
		require.NotNil(t, refusal, "%.40s", data)
		require.Equal(t, fault.InvalidRequest, refusal.Code)
		require.Contains(t, refusal.Detail, reason)
	}
	require.Equal(t, fault.TooLarge, ValidateData([]byte("{}"+strings.Repeat(" ", maxDataBytes-1))).Code)
}

func FuzzDataIsJudgedAsTheStandardLibraryDoes(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"a":"\ud800"}],"a":null}`, `{"a":}`, `{} x`, `[]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		data = data[:min(len(data), 2*maxDataDepth)] // too short to be too deep
		want := json.Valid([]byte(data)) && utf8.ValidString(data) && strings.TrimSpace(data)[0] == '{'
		require.Equal(t, want, ValidateData([]byte(data)) == nil)
	})
}
