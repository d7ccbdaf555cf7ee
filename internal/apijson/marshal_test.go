package apijson_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/apijson"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func marshal(t *testing.T, message proto.Message) string {
	t.Helper()
	text, err := apijson.Marshal(message)
	require.NoError(t, err)
	return string(text)
}

func TestMarshalFollowsTheConventions(t *testing.T) {
	t.Parallel()
	at := time.Date(2030, 1, 31, 11, 0, 0, 5e8, time.FixedZone("", 2*3600))
	for name, c := range map[string]struct {
		message proto.Message
		want    string
	}{
		"unset is null and empty is empty": {
			&postriderv1.Metrics{},
			`{"total":0,"by_status":{},"by_error_code":{},"success_rate":null,"latency_ms":null,"series":[]}`,
		},
		"counts are numbers and maps are sorted": {
			&postriderv1.Metrics{Total: 1<<63 - 1, ByStatus: map[string]int64{"b": 2, "a": 1}, SuccessRate: new(0.5)},
			`{"total":9223372036854775807,"by_status":{"a":1,"b":2},"by_error_code":{},"success_rate":0.5,"latency_ms":null,"series":[]}`,
		},
		"times are UTC and text is not escaped for HTML": {
			&postriderv1.AuditEntry{Target: "a<b & \"c\"\n", CreatedAt: timestamppb.New(at)},
			`{"id":"","action":"","actor":"","target":"a<b & \"c\"\n","created_at":"2030-01-31T09:00:00.5Z","actor_name":null,"via":null,"target_name":null,"changes":[],"via_name":null,"workspace_id":null}`,
		},
		"a mask picks the members": {
			&postriderv1.UpdateWorkspaceRequest{
				Name: new("left out"), Lapsed: new(false),
				UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"lapsed", "contact_email", "quota.max_endpoints"}},
			},
			`{"quota":{"max_endpoints":null},"contact_email":null,"lapsed":false}`,
		},
		"an update without a mask has what is set": {
			&postriderv1.UpdateWorkspaceRequest{Quota: &postriderv1.Quota{MaxEndpoints: new(int64(3))}},
			`{"quota":{"max_endpoints":3}}`,
		},
	} {
		assert.Equal(t, c.want, marshal(t, c.message), name)
	}
}

func TestAFieldWithEmptyIsNullIsNullOnlyWhenItIsEmpty(t *testing.T) {
	t.Parallel()
	assert.Contains(t, marshal(t, &postriderv1.Webhook{}), `{"id":"","url":null,`)
	assert.Contains(t, marshal(t, &postriderv1.Webhook{Url: "https://a.example"}), `"url":"https://a.example",`)
}

func TestASecretIsLeftOutUnlessItIsSet(t *testing.T) {
	t.Parallel()
	assert.NotContains(t, marshal(t, &postriderv1.Webhook{}), `"secret"`)
	assert.Contains(t, marshal(t, &postriderv1.Webhook{Secret: new("s")}), `"secret":"s"`)
}

func TestAKeyRequestWithoutScopesCanBeReadBack(t *testing.T) {
	t.Parallel()
	text := marshal(t, &postriderv1.CreateWorkspaceKeyRequest{})
	assert.NoError(t, apijson.Unmarshal([]byte(text), &postriderv1.CreateWorkspaceKeyRequest{}))
}

func TestMarshalNeverWritesBrokenJSON(t *testing.T) {
	t.Parallel()
	_, err := apijson.Marshal(&postriderv1.PublishRequest{Data: []byte(`{},"broadcast":true`)})
	require.EqualError(t, err, "data does not hold one JSON value")
	_, err = apijson.Marshal(&postriderv1.PublishRequest{Type: "\xff"})
	require.EqualError(t, err, "type is not valid UTF-8")
}
