package patch_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/patch"
)

func TestTheMaskOrElseTheSetFieldsSayWhatChanges(t *testing.T) {
	t.Parallel()
	for request, want := range map[string][]string{
		`id: "a"`:                                   nil,
		`id: "a" quota: {} update_mask: {}`:         nil,
		`id: "a" lapsed: false`:                     {"lapsed"},
		`quota: {max_endpoints: 0}`:                 {"quota.max_endpoints"},
		`update_mask: {paths: "name"} lapsed: true`: {"name"},
		`update_mask: {paths: "quota"}`:             {"quota.max_endpoints", "quota.max_events_per_day"},
	} {
		var req postriderv1.UpdateWorkspaceRequest
		require.NoError(t, prototext.Unmarshal([]byte(request), &req))
		fields, err := patch.Of(&req)
		require.NoError(t, err)

		var changed []string
		for _, path := range []string{"id", "name", "name_suffix", "lapsed", "quota.max_endpoints", "quota.max_events_per_day"} {
			if fields.Has(path) {
				changed = append(changed, path)
			}
		}
		require.Equal(t, want, changed, request)
	}
}

func TestAMaskMayNameOnlyFieldsThatCanChange(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"", "*", "id", "profile", "quota.other", "name.inner", "update_mask", "update_mask.paths"} {
		_, err := patch.Of(&postriderv1.UpdateWorkspaceRequest{UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"name", path}}})
		require.ErrorContains(t, err, `"`+path+`" is not a field`)
	}
}
