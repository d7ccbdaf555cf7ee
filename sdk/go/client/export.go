package client

import "encoding/json"

// ImportRequest returns the request that imports this page. Converting it through encoding/json
// would round the large numbers in a filter, and reorder the members of a body.
func (page *ExportResponse) ImportRequest() (request ImportSubscriptionsRequest, err error) {
	text, err := json.Marshal(page)
	if err != nil {
		return request, err
	}
	if err := json.Unmarshal(text, &request); err != nil {
		return request, err
	}
	for i, from := range page.Subscriptions {
		to := &request.Subscriptions[i]
		to.Enabled, to.KeepResponses = Set(from.Enabled), Set(from.KeepResponses)
		to.Filter, to.Prefilter, to.FilterValue, to.Body = rawOrNil(from.Filter), rawOrNil(from.Prefilter), rawOrNil(from.FilterValue), rawOrNil(from.Body)
	}
	return request, nil
}

func rawOrNil(text json.RawMessage) any {
	if len(text) == 0 {
		return nil
	}
	return text
}
