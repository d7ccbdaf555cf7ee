package dashboard

import (
	"bytes"
	"encoding/json"
	"slices"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// changeOf names only what the visitor changed. A form sends every field, and in
// some profiles a filter that is merely indented anew would cancel what is queued.
func changeOf(current *postriderv1.Webhook, draft *postriderv1.CreateWebhookRequest, removeHeaders bool) *postriderv1.UpdateWebhookRequest {
	change := &postriderv1.UpdateWebhookRequest{Id: current.GetId(), UpdateMask: &fieldmaskpb.FieldMask{}}
	differs := func(path string, differs bool) bool {
		if differs {
			change.UpdateMask.Paths = append(change.UpdateMask.Paths, path)
		}
		return differs
	}
	if differs("url", draft.GetUrl() != current.GetUrl()) {
		change.Url = &draft.Url
	}
	if differs("description", draft.GetDescription() != current.GetDescription()) {
		change.Description = draft.Description
	}
	if differs("events", !slices.Equal(asSet(draft.GetEvents()), asSet(current.GetEvents()))) {
		change.Events = draft.GetEvents()
	}
	if differs("filter", compact(draft.GetFilter()) != compact(current.GetFilter())) {
		change.Filter = draft.GetFilter()
	}
	if differs("headers", removeHeaders || len(draft.GetHeaders()) > 0) {
		change.Headers = draft.GetHeaders()
	}
	if differs("rate_limit", (draft.RateLimit == nil) != (current.RateLimit == nil) || draft.GetRateLimit() != current.GetRateLimit()) {
		change.RateLimit = draft.RateLimit
	}
	if differs("max_concurrency", draft.GetMaxConcurrency() != current.GetMaxConcurrency()) {
		change.MaxConcurrency = draft.MaxConcurrency
	}
	return change
}

func asSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func compact(raw []byte) string {
	var compacted bytes.Buffer
	if json.Compact(&compacted, raw) != nil {
		return string(raw)
	}
	return compacted.String()
}
