package apijson_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/postrider-dev/postrider/internal/apijson"
	"github.com/postrider-dev/postrider/internal/fault"
)

// sample returns a message with the kinds of field that the API's own messages lack.
func sample(t *testing.T) proto.Message {
	t.Helper()
	var source descriptorpb.FileDescriptorProto
	require.NoError(t, prototext.Unmarshal([]byte(`
		name: "sample.proto" syntax: "proto3"
		dependency: ["google/protobuf/duration.proto", "postrider/v1/options.proto"]
		message_type { name: "Sample"
			field { name: "role"  number: 1 type: TYPE_ENUM type_name: ".postrider.v1.Role" }
			field { name: "waits" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Duration" label: LABEL_REPEATED
				options { [postrider.v1.item_limit]: 4 } }
			field { name: "blob"  number: 3 type: TYPE_BYTES }
			field { name: "ratio" number: 4 type: TYPE_FLOAT }
			field { name: "small" number: 5 type: TYPE_UINT32 oneof_index: 0 }
			field { name: "large" number: 6 type: TYPE_UINT64 oneof_index: 0 }
			oneof_decl { name: "size" } }`), &source))
	file, err := protodesc.NewFile(&source, protoregistry.GlobalFiles)
	require.NoError(t, err)
	return dynamicpb.NewMessage(file.Messages().Get(0))
}

func TestEveryKindOfFieldSurvivesARoundTrip(t *testing.T) {
	t.Parallel()
	const text = `{"role":"operator","waits":["24h","1h30m","10s","200ms"],"blob":"/w==","ratio":0.1,"small":null,"large":18446744073709551615}`
	message := sample(t)
	require.NoError(t, apijson.Unmarshal([]byte(text), message))
	assert.Equal(t, text, marshal(t, message))
}

func TestEveryKindOfFieldRefusesWhatItCannotHold(t *testing.T) {
	t.Parallel()
	for body, detail := range map[string]string{
		`{"role":"ROLE_OPERATOR"}`:             "role: must be one of operator, publisher",
		`{"waits":[90]}`:                       "waits[0]: must be a duration",
		`{"waits":["1s","1s","1s","1s","1s"]}`: "waits: has more than 4 items",
		`{"blob":"!"}`:                         "blob: must be a base64 string",
		`{"ratio":1e99}`:                       "ratio: must be a number",
		`{"small":4294967296}`:                 "small: must be a whole number from 0",
		`{"small":1,"large":2}`:                "large: cannot go with small",
	} {
		assertRefused(t, apijson.Unmarshal([]byte(body), sample(t)), fault.InvalidRequest, detail)
	}
}

func TestAListTakesARepeatedQueryParameter(t *testing.T) {
	t.Parallel()
	message := sample(t)
	require.NoError(t, apijson.MergeQuery(url.Values{"waits": {"1s", "120s"}}, message))
	assert.Contains(t, marshal(t, message), `"waits":["1s","2m"]`)
}
