package subscriptions_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestAnEventTypeIsListedAsWrittenAndReachesTheFeed(t *testing.T) {
	t.Parallel()
	r := start(t)
	put := func(req *postriderv1.PutEventTypeRequest) *postriderv1.EventType {
		entry, err := r.PutEventType(r.operator(), req)
		require.NoError(t, err)
		return entry
	}
	schema := []byte(`{ "required": ["id"] }`)
	paid := put(&postriderv1.PutEventTypeRequest{Name: "order.paid", Schema: schema, Example: []byte(`{"id": 1.0}`)})
	require.Equal(t, `{"id": 1.0}`, string(paid.GetExample()))
	sent := put(&postriderv1.PutEventTypeRequest{Name: "order.sent", Description: "On its way"})
	first := r.changes(0, 1)
	require.True(t, first.GetMore())
	require.Len(t, first.GetEventTypes(), 1)
	requireSame(t, &peerv1.EventType{Name: "order.paid", Schema: schema}, first.GetEventTypes()[0])

	head := r.changes(0, 0).GetPosition()
	paid = put(&postriderv1.PutEventTypeRequest{Name: "order.paid"})
	require.Nil(t, paid.Schema)
	requireSame(t, &peerv1.EventType{Name: "order.paid"}, r.changes(head, 10).GetEventTypes()[0])
	listed, err := r.ListEventTypes(r.workspace("acme", ""), &postriderv1.ListEventTypesRequest{})
	require.NoError(t, err)
	requireSame(t, &postriderv1.ListEventTypesResponse{EventTypes: []*postriderv1.EventType{sent, paid}}, listed)
}

func TestABadEventTypeIsRefused(t *testing.T) {
	t.Parallel()
	r := start(t)
	for detail, req := range map[string]*postriderv1.PutEventTypeRequest{
		"name: ":                         {Name: "order.*"},
		"schema: at /type: ":             {Name: "a", Schema: []byte(`{"type": 1}`)},
		"schema: must be valid UTF-8":    {Name: "a", Schema: []byte("{\"title\": \"\xff\"}")},
		"example: must be a JSON object": {Name: "a", Example: []byte(`[]`)},
		"example: must meet the schema":  {Name: "a", Schema: []byte(`{"required": ["id"]}`), Example: []byte(`{}`)},
	} {
		_, err := r.PutEventType(r.operator(), req)
		requireRefusal(t, err, fault.InvalidRequest, detail)
	}
	_, err := r.PutEventType(r.operator(), &postriderv1.PutEventTypeRequest{Name: "a", Schema: []byte(strings.Repeat(" ", 256<<10) + "{}")})
	requireRefusal(t, err, fault.TooLarge, "schema: ")
	require.Empty(t, r.changes(0, 10).GetEventTypes())
}
