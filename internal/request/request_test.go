package request_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/request"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const publicMethod = "/postrider.v1.Service/Method"

func intercept(t *testing.T, method string, req proto.Message) (handled bool, err error) {
	t.Helper()
	interceptor, err := request.Interceptor()
	require.NoError(t, err)
	_, err = interceptor(t.Context(), req, &grpc.UnaryServerInfo{FullMethod: method}, func(context.Context, any) (any, error) {
		handled = true
		return nil, nil
	})
	return handled, err
}

func TestABadRequestIsRefusedWithThePathOfItsField(t *testing.T) {
	t.Parallel()
	for want, req := range map[string]proto.Message{
		`url: must not contain the NUL`:             &postriderv1.CreateWebhookRequest{Url: "a\x00"},
		`description: must be valid UTF-8`:          &postriderv1.CreateWebhookRequest{Description: new("\xff")},
		`events[1]: must not contain the NUL`:       &postriderv1.CreateWebhookRequest{Events: []string{"a", "\x00"}},
		`headers["X-A"]: must not contain the NUL`:  &postriderv1.CreateWebhookRequest{Headers: map[string]string{"X-A": "\x00"}},
		`headers["\x00"]: must not contain the NUL`: &postriderv1.CreateWebhookRequest{Headers: map[string]string{"\x00": "a"}},
		`max_concurrency: `:                         &postriderv1.CreateWebhookRequest{Url: "a", Events: []string{"a"}, MaxConcurrency: new(int32(0))},
		`events[1].occurred_at: must be a time`: &postriderv1.PublishBatchRequest{Events: []*postriderv1.PublishRequest{
			{}, {OccurredAt: &timestamppb.Timestamp{Seconds: 1 << 40}},
		}},
	} {
		handled, err := intercept(t, publicMethod, req)
		assert.False(t, handled, want)
		refusal, ok := fault.From(err)
		require.True(t, ok, want)
		assert.Equal(t, fault.InvalidRequest, refusal.Code)
		assert.True(t, strings.HasPrefix(refusal.Detail, want), "%q does not start with %q", refusal.Detail, want)
	}
}

func TestARefusalStaysShortHoweverMuchIsWrong(t *testing.T) {
	t.Parallel()
	for _, req := range []proto.Message{
		&postriderv1.CreateWorkspaceKeyRequest{Scopes: slices.Repeat([]string{"unknown"}, 1000)},
		&postriderv1.CreateWebhookRequest{Headers: map[string]string{strings.Repeat("k", 100_000): "a"}},
		&postriderv1.CreateWebhookRequest{Headers: map[string]string{strings.Repeat("k", 100_000): "\x00"}},
	} {
		_, err := intercept(t, publicMethod, req)
		require.Error(t, err)
		assert.Less(t, len(err.Error()), 2000)
	}
}

func TestPayloadBytesAndCallsBetweenServicesAreNotInspected(t *testing.T) {
	t.Parallel()
	for method, req := range map[string]proto.Message{
		publicMethod:                        &postriderv1.PublishRequest{Type: "a", Data: []byte("\x00\xff"), Subject: new("ä€"), OccurredAt: timestamppb.Now()},
		"/postrider.peer.v1.Service/Method": &postriderv1.CreateWebhookRequest{},
	} {
		handled, err := intercept(t, method, req)
		require.NoError(t, err)
		assert.True(t, handled)
	}
}
